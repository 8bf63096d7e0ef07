/* Redis's commands about replication. Its "master" is the primary, and its offsets are epochs. On recv's
 * thread. */
#pragma once

#include "blocks/recv/session.h"

command_answer replication_role, replication_count_copies, replication_readonly, replication_readwrite;
command_issuer replication_wait;

/* The lines of INFO's section. */
void replication_write_info(struct pipeline *pipeline, struct buffer *text);
/* As HELLO has it. */
const char *replication_role_name(const struct pipeline *pipeline);
