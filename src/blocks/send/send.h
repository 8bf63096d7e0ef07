/* The send block: gathers the replies of many blocks, and writes each socket with one system call. It always
 * empties its channels, so a client that doesn't read holds up nobody. It floats between threads:
 * runtime/send_duty.h. */
#pragma once

#include "signals/connection.h"
#include "signals/pipeline.h"

struct block *send_create(struct pipeline *pipeline, unsigned id, unsigned index);
void send_destroy(struct block *block);

/* For a reshape or a stop, while the threads stand still. */
void send_give_up_connection(struct block *block, struct connection *connection);
void send_adopt(struct block *block, struct connection *connection);
/* For a connection that no send block has. */
void send_free_output(struct connection *connection);
