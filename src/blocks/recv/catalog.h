/* COMMAND and the HELP subcommands: the command table, as clients read it. On recv's thread. */
#pragma once

#include "blocks/recv/session.h"

command_answer catalog_count, catalog_list, catalog_info, catalog_docs, catalog_getkeys, catalog_help;
