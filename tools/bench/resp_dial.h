/* Opens a connection to a RESP server. It blocks. Any thread. */
#pragma once

#include "base/failure.h"
#include "client/transport.h"

/* After true, the server has accepted the password and is ready for commands. */
bool resp_dial(struct baton_transport *transport, const baton_options *target, double timeout_seconds,
               struct failure *failure);
/* Why a call on the transport has just failed. */
const char *resp_dial_explain(const struct baton_transport *transport);
