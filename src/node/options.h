/* batond's command line. For the main thread, before any other starts. */
#pragma once

#include "config/config.h"

enum action {
    ACTION_RUN,
    ACTION_CHECK,
    ACTION_VERIFY,
    ACTION_RESTORE,
    ACTION_NONE, /* --help or --version, which options_parse() has answered */
};

struct options {
    enum action action;
    bool wants_json;
    const char *restore_file;
    struct config config; /* resolved, unless the action is ACTION_NONE */
};

/* A failure is a wrong call or configuration, and leaves nothing to free. */
bool options_parse(struct options *options, int argc, char **argv, struct failure *failure);
void options_free(struct options *options);
