/* Paragraphs that explain baton's words, for the help of each subcommand that uses them. */
#pragma once

#define GLOSSARY_LAYOUT                                                                                 \
    "A node's work is divided into blocks. Its layout says which threads there are, and which blocks\n" \
    "each runs. These are the blocks that a request meets:\n"                                           \
    "  recv     reads requests from the sockets\n"                                                      \
    "  tc       the transaction coordinator: routes each request, and commits transactions\n"           \
    "  ldm      the local data manager: reads and writes the rows\n"                                    \
    "  query    serves reads, to relieve a busy ldm\n"                                                  \
    "  send     writes the replies to the sockets\n"

#define GLOSSARY_OTHER_BLOCKS                                            \
    "And these work in the background:\n"                                \
    "  main     accepts connections, and runs checkpoints and backups\n" \
    "  log      gathers the writes that go to disk together\n"           \
    "  io       reads and writes the files\n"                            \
    "  rep      in a node group, replicates writes from the primary to the other nodes\n"

/* For the lines of report_summary() and traffic_describe(). */
#define GLOSSARY_SUMMARY                                                                           \
    "In the summary:\n"                                                                            \
    "  responsiveness     from 0, for large batches and throughput, to 10, for low latency\n"      \
    "  partitions         the parts into which the rows are divided; each ldm owns some\n"         \
    "  epoch              the writes that go to disk together, with one sync; they are numbered\n" \
    "  redo               the log of changes on disk, which a restart replays\n"                   \
    "  checkpoint         a copy of all rows on disk, which lets older redo go\n"                  \
    "  background share   how much of a busy thread's time work such as a checkpoint may take\n"   \
    "  p50, p99           the time within which 50% and 99% were done\n"                           \
    "  term               in a node group, a number that grows with each new primary\n"
