/* The commands with which a client opens, checks and ends its connection. On recv's thread. */
#pragma once

#include "blocks/recv/session.h"

command_answer greeting_hello, greeting_auth, greeting_ping, greeting_echo, greeting_quit, greeting_select;
command_answer greeting_client_id, greeting_client_setname, greeting_client_getname, greeting_client_setinfo;
/* These give the answers of the first two, once the password may be looked at. */
command_issuer greeting_hello_in_turn, greeting_auth_in_turn;

/* For RESET: undoes what these commands and READONLY have set. */
void greeting_start_over(struct session_call *call);
