/* The command line of `baton compare`. The main thread only. */
#pragma once

#include "compare/comparison.h"

/* How to show the results, and where the nodes keep their files. */
struct outputs {
    bool json, csv, dry_run;
    const char *html_path;   /* or NULL */
    const char *data_parent; /* the nodes' temporary directory is made in this one */
    bool is_verbose;
    bool shows_curve;
    struct topology topology; /* of the machine for a dry run; all zeros for this one */
};

/* Exits after --help and for a malformed flag. False is any other wrong call. */
bool arguments_parse(struct request *request, struct outputs *outputs, const struct machine *machine,
                     int argc, char **argv, struct failure *failure);
