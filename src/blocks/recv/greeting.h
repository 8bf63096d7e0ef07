/* The commands with which a client opens, checks and ends its connection. On recv's thread. */
#pragma once

#include "blocks/recv/session.h"

command_answer greeting_hello, greeting_ping, greeting_echo, greeting_quit, greeting_select;
command_answer greeting_client_id, greeting_client_setname, greeting_client_getname, greeting_client_setinfo;
/* HELLO and AUTH first wait until their password may be looked at: see login.h. */
command_issuer greeting_issue_hello, greeting_issue_auth;

/* For RESET: undoes what these commands and READONLY have set. */
void greeting_start_over(struct session_call *call);
