/* The subcommands of `baton`. Each has a function `int name_main(int argc, char **argv)`, where `argv[0]` is
 * its name, that returns an enum exit_status. */
#pragma once

/* X(name, summary), in the order of the help */
/* clang-format off */
#define SUBCOMMAND_TABLE(X) \
    X(get, "print the value of a key") \
    X(put, "store a value under a key") \
    X(del, "delete a key") \
    X(table, "create, list, change and drop tables and indexes") \
    X(scan, "print the rows of a table, or a range of an index") \
    X(import, "load a table from CSV or JSON Lines") \
    X(export, "write a table as CSV or JSON Lines") \
    X(watch, "print the changes to a table as they are committed") \
    X(bench, "put load on a node, check every value, and report throughput and latency") \
    X(compare, "measure several layouts of a node's threads, and recommend one") \
    X(stats, "print a node's counters") \
    X(top, "show live how busy a node's threads are") \
    X(reshape, "change a running node's threads") \
    X(checkpoint, "copy all rows to disk now, so that a restart is quicker") \
    X(backup, "write a consistent copy of a node's data to a file") \
    X(cluster, "show replicated node groups, change a primary, or move keys between groups") \
    X(copy, "copy all keys between baton, Redis and Valkey") \
    X(doctor, "find what on this machine slows a node down") \
    /* end */
/* clang-format on */

#define SUBCOMMAND_DECLARATION(name, summary) int name##_main(int argc, char **argv);
SUBCOMMAND_TABLE(SUBCOMMAND_DECLARATION)
#undef SUBCOMMAND_DECLARATION
