/* When a connection with `reconnect` dials again, and what may not follow it to the new transport. Only the
 * thread that owns the connection.
 *
 * It dials only while nothing is pending that anyone waits for. So the program hears of each lost operation
 * before a later one can take effect, and nothing is sent twice. The node numbers transactions and scans for
 * each transport, so those of a lost one are refused, here and in scan.c: the node might take them for
 * others. */
#pragma once

#include "client/request.h"

/* Dials if the socket is lost and the connection may. Returns its state. */
int baton_reconnect_if_idle(baton_connection *connection);

/* BATON_OK if the request may be issued now. */
int baton_reconnect_admit(baton_connection *connection, const struct baton_request *request);
