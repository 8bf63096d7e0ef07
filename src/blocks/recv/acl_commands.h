/* ACL, as far as it only tells: users are changed in UsersFile. On recv's thread. */
#pragma once

#include "blocks/recv/session.h"

command_answer acl_commands_whoami, acl_commands_users, acl_commands_list, acl_commands_cat;
