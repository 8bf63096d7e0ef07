/* The front end of HTTP: it passes one request to main, and reads no more. On recv's thread. */
#pragma once

#include "signals/connection.h"

void http_front_open(struct connection *connection);
