/* The front end of the native protocol. On recv's thread. */
#pragma once

#include "blocks/connection.h"
#include "blocks/pipeline.h"

void native_front_open(struct pipeline *pipeline, struct connection *connection);
