/* The front end of the native protocol. On recv's thread. */
#pragma once

#include "signals/connection.h"
#include "signals/pipeline.h"

void native_front_open(struct pipeline *pipeline, struct connection *connection);
