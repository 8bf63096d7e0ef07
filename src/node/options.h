/* batond's command line. For the supervisor. */
#pragma once

#include "config/config.h"
#include "node/credentials.h"

enum action {
    ACTION_RUN,
    ACTION_CHECK,
    ACTION_VERIFY,
    ACTION_RESTORE,
    ACTION_NONE, /* --help or --version, which options_parse() has answered */
};

struct command_line {
    const char *config_file;
    unsigned node_id;
    unsigned cpus;
    struct topology topology; /* all zeros if not given */
    struct override *overrides;
    size_t override_count;
};

struct options {
    enum action action;
    bool wants_json;
    bool leaves_cluster;
    const char *restore_file;
    struct command_line line;
    struct config config;       /* resolved, unless the action is ACTION_NONE */
    struct settings as_written; /* its settings before that */
    struct credentials credentials;
};

/* A failure is a wrong call or configuration, and leaves nothing to free. */
bool options_parse(struct options *options, int argc, char **argv, struct failure *failure);
void options_free(struct options *options);

/* Reads the file and the flags into a new config, and does not resolve it. Free that after a failure too. */
bool options_read_again(const struct options *options, struct config *config, struct failure *failure);
