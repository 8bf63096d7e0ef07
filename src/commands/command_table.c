/* Redis's commands on data. Each names its function, which the file of its family has. */
#include "commands/command.h"
#include "commands/families.h"
#include "commands/hash_kinds.h"

#define ON_KEYS(its_last, its_step) .keys = {.first = 1, .last = (its_last), .step = (its_step)}
#define ON_KEY ON_KEYS(1, 1)

#define READS COMMAND_IS_SHAREABLE
#define GLANCES (COMMAND_IS_SHAREABLE | COMMAND_ONLY_GLANCES)
#define WRITES COMMAND_WRITES
#define FREES (COMMAND_WRITES | COMMAND_FREES)
#define CLAIMS COMMAND_CLAIMS
#define COPIES (COMMAND_CLAIMS | COMMAND_COPIES)
#define FAST COMMAND_IS_FAST
#define DANGEROUS COMMAND_IS_DANGEROUS
#define USE(its_use) .key_use = KEYS_##its_use
#define ON_ALL COMMAND_ON_ALL_PARTITIONS

#define IN_MS OPTION_TIME_IN_MS
#define ABSOLUTE OPTION_TIME_IS_ABSOLUTE

#define ON_SECOND_KEY .keys = {.first = 2, .last = 2, .step = 1}
#define ON_STREAMS .keys = {.keyword = "streams", .before_two_names = "group"}
#define SET OPTION_ON_SET
#define ZSET OPTION_ON_SORTED_SET
#define INTER OPTION_INTERSECTS
#define DIFF OPTION_DIFFERS
#define BY_SCORE OPTION_BY_SCORE
#define BY_LEX OPTION_BY_LEX
#define REV OPTION_FROM_HIGHEST
#define STORES OPTION_STORES
#define COUNTS OPTION_ONLY_COUNTS

/* clang-format off */
static const struct command pubsub_subcommands[] = {
    {"pubsub|channels",      -2, "pubsub", "Lists the channels that have subscribers", .run = publishing_channels},
    {"pubsub|numsub",        -2, "pubsub", "Counts the subscribers of channels",       .run = publishing_numsub},
    {"pubsub|numpat",         2, "pubsub", "Counts the patterns that have subscribers", .run = publishing_numpat},
    {"pubsub|shardchannels", -2, "pubsub", "Lists the shard channels that have subscribers", publishing_channels, .options = OPTION_ON_SHARD_CHANNELS},
    {"pubsub|shardnumsub",   -2, "pubsub", "Counts the subscribers of shard channels", publishing_numsub, .options = OPTION_ON_SHARD_CHANNELS},
    {"pubsub|help",           2, "pubsub", "Lists the subcommands",                    .run = command_help},
    {.name = ""},
};

static const struct command xgroup_subcommands[] = {
    {"xgroup|create",        -5, "stream", "Makes a group",                       streams_xgroup_create, WRITES, ON_SECOND_KEY},
    {"xgroup|setid",         -5, "stream", "Sets where a group reads on",         streams_xgroup_setid, FREES, ON_SECOND_KEY},
    {"xgroup|destroy",        4, "stream", "Deletes a group",                     streams_xgroup_destroy, FREES, ON_SECOND_KEY},
    {"xgroup|createconsumer", 5, "stream", "Makes a consumer",                    streams_xgroup_createconsumer, WRITES, ON_SECOND_KEY},
    {"xgroup|delconsumer",    5, "stream", "Deletes a consumer and its pending entries", streams_xgroup_delconsumer, FREES, ON_SECOND_KEY},
    {"xgroup|help",           2, "stream", "Lists the subcommands",               .run = command_help},
    {.name = ""},
};

static const struct command xinfo_subcommands[] = {
    {"xinfo|stream",   -3, "stream", "Describes a stream",            streams_xinfo_stream, ON_SECOND_KEY},
    {"xinfo|groups",    3, "stream", "Describes a stream's groups",   streams_xinfo_groups, ON_SECOND_KEY},
    {"xinfo|consumers", 4, "stream", "Describes a group's consumers", streams_xinfo_consumers, ON_SECOND_KEY},
    {"xinfo|help",      2, "stream", "Lists the subcommands",         .run = command_help},
    {.name = ""},
};

static const struct command memory_subcommands[] = {
    {"memory|usage", -3, "server", "Gives about what a key takes", keys_memory_usage, ON_SECOND_KEY, USE(MEASURED)},
    {"memory|help",   2, "server", "Lists the subcommands",        .run = command_help},
    {.name = ""},
};

const struct command COMMANDS[] = {
    {"get",     2, "string", "Reads a string",                         strings_get, READS | FAST, ON_KEY},
    {"set",    -3, "string", "Writes a string",                        strings_set, WRITES, ON_KEY, USE(READ_WITH_GET)},
    {"mget",   -2, "string", "Reads strings at one moment",            strings_mget, READS | FAST, ON_KEYS(-1, 1), PARTS_AS_ARRAY},
    {"mset",   -3, "string", "Writes strings at one moment",           strings_set, WRITES, ON_KEYS(-1, 2), PARTS_AS_OK},
    {"msetnx", -3, "string", "Writes strings if all keys are absent",  strings_msetnx, WRITES, ON_KEYS(-1, 2)},
    {"incr",    2, "string", "Adds 1 to a number",                     strings_increment, WRITES | FAST, ON_KEY, USE(READ_TOO)},
    {"incrby",  3, "string", "Adds to a number",                       strings_increment, WRITES | FAST, ON_KEY, USE(READ_TOO)},
    {"decr",    2, "string", "Subtracts 1 from a number",              strings_increment, WRITES | FAST, OPTION_SUBTRACTS, ON_KEY, USE(READ_TOO)},
    {"decrby",  3, "string", "Subtracts from a number",                strings_increment, WRITES | FAST, OPTION_SUBTRACTS, ON_KEY, USE(READ_TOO)},
    {"setex",   4, "string", "Writes a string that lasts for seconds", strings_setex, WRITES, ON_KEY},
    {"psetex",  4, "string", "Writes a string that lasts for ms",      strings_setex, WRITES, IN_MS, ON_KEY},
    {"setnx",   3, "string", "Writes a string if the key is absent",   strings_setnx, WRITES | FAST, ON_KEY},
    {"getset",  3, "string", "Reads a string and replaces it",         strings_getset, WRITES | FAST, ON_KEY, USE(READ_TOO)},
    {"getex",  -2, "string", "Reads a string and sets its deadline",   strings_getex, FREES | FAST, ON_KEY, USE(READ_TOO)},
    {"getdel",  2, "string", "Reads a string and deletes it",          strings_getdel, FREES | FAST, ON_KEY, USE(READ_TOO)},
    {"append",  3, "string", "Adds to the end of a string",            strings_append, WRITES | FAST, ON_KEY},
    {"incrbyfloat", 3, "string", "Adds to a number with a fraction",   strings_increment_float, WRITES | CLAIMS | FAST, ON_KEY, USE(READ_TOO)},
    {"setrange", 4, "string", "Overwrites a part of a string",         strings_setrange, WRITES, ON_KEY},
    {"getrange", 4, "string", "Reads a part of a string",              strings_getrange, READS, ON_KEY},
    {"substr",  4, "string", "Reads a part of a string",               strings_getrange, READS, ON_KEY},
    {"strlen",  2, "string", "Gives a string's length",                strings_strlen, READS | FAST, ON_KEY, USE(MEASURED)},

    {"hget",    3, "hash", "Reads a field",                  hashes_hget, READS | FAST, ON_KEY},
    {"hmget",  -3, "hash", "Reads fields",                   hashes_hmget, READS | FAST, ON_KEY},
    {"hset",   -4, "hash", "Writes fields",                  hashes_hset, WRITES | FAST, ON_KEY},
    {"hmset",  -4, "hash", "Writes fields",                  hashes_hset, WRITES | FAST, OPTION_ANSWERS_OK, ON_KEY},
    {"hsetnx",  4, "hash", "Writes a field if it is absent", hashes_hsetnx, WRITES | FAST, ON_KEY},
    {"hincrby", 4, "hash", "Adds to the number in a field",  hashes_hincrby, WRITES | FAST, ON_KEY, USE(READ_TOO)},
    {"hdel",   -3, "hash", "Deletes fields",                 fields_delete, FREES | FAST, ON_KEY},
    {"hgetall", 2, "hash", "Reads all names and values",     fields_list, READS, OPTION_WITH_NAMES | OPTION_WITH_VALUES, ON_KEY},
    {"hkeys",   2, "hash", "Reads all names",                fields_list, READS, OPTION_WITH_NAMES, ON_KEY},
    {"hvals",   2, "hash", "Reads all values",               fields_list, READS, OPTION_WITH_VALUES, ON_KEY},
    {"hlen",    2, "hash", "Counts the fields",              fields_count, READS | FAST, ON_KEY, USE(MEASURED)},
    {"hexists", 3, "hash", "Says whether a field is there",  fields_exists, READS | FAST, ON_KEY, USE(MEASURED)},
    {"hstrlen",       3, "hash", "Gives the length of a field's value", hashes_hstrlen, READS | FAST, ON_KEY, USE(MEASURED)},
    {"hincrbyfloat",  4, "hash", "Adds a fraction to a field",          hashes_hincrbyfloat, WRITES | CLAIMS | FAST, ON_KEY, USE(READ_TOO)},
    {"hrandfield",   -2, "hash", "Picks fields by chance",              fields_random, READS, ON_KEY},
    {"hscan",        -3, "hash", "Lists fields, a page at a time",      fields_scan, READS, ON_KEY},

    {"sadd",        -3, "set", "Adds members",                         sets_sadd, WRITES | FAST, ON_KEY},
    {"srem",        -3, "set", "Removes members",                      fields_delete, FREES | FAST, SET, ON_KEY},
    {"scard",        2, "set", "Counts the members",                   fields_count, READS | FAST, SET, ON_KEY, USE(MEASURED)},
    {"sismember",    3, "set", "Says whether a member is there",       fields_exists, READS | FAST, SET, ON_KEY, USE(MEASURED)},
    {"smismember",  -3, "set", "Says which members are there",         sets_smismember, READS | FAST, ON_KEY},
    {"smembers",     2, "set", "Reads all members",                    fields_list, READS, SET | OPTION_WITH_NAMES, ON_KEY},
    {"sscan",       -3, "set", "Lists members, a page at a time",      fields_scan, READS, SET, ON_KEY},
    {"srandmember", -2, "set", "Picks members by chance",              fields_random, READS, SET, ON_KEY},
    {"spop",        -2, "set", "Takes members by chance",              sets_spop, FREES | CLAIMS | FAST, ON_KEY, USE(READ_TOO)},
    {"smove",        4, "set", "Moves a member to another set",        sets_smove, WRITES | CLAIMS | FAST, ON_KEYS(2, 1), USE(MOVED)},
    {"sunion",      -2, "set", "Reads the members of any of the sets", combinations_run, 0, SET, ON_KEYS(-1, 1)},
    {"sinter",      -2, "set", "Reads the members that sets share",    combinations_run, 0, SET | INTER, ON_KEYS(-1, 1)},
    {"sdiff",       -2, "set", "Reads what only the first set has",    combinations_run, 0, SET | DIFF, ON_KEYS(-1, 1)},
    {"sintercard",  -3, "set", "Counts the members that sets share",   combinations_run, 0, SET | INTER | COUNTS, .keys.count_at = 1},
    {"sunionstore", -3, "set", "Stores a union",                       combinations_run, WRITES | COPIES, SET | STORES, ON_KEYS(-1, 1), USE(STORED)},
    {"sinterstore", -3, "set", "Stores an intersection",               combinations_run, WRITES | COPIES, SET | INTER | STORES, ON_KEYS(-1, 1), USE(STORED)},
    {"sdiffstore",  -3, "set", "Stores a difference",                  combinations_run, WRITES | COPIES, SET | DIFF | STORES, ON_KEYS(-1, 1), USE(STORED)},

    {"zadd",             -4, "sorted-set", "Adds members, or sets their scores", sorted_sets_add, WRITES | FAST, ON_KEY},
    {"zincrby",           4, "sorted-set", "Adds to a score",                    sorted_sets_add, WRITES | FAST, OPTION_INCREMENTS, ON_KEY, USE(READ_TOO)},
    {"zrem",             -3, "sorted-set", "Removes members",                    fields_delete, FREES | FAST, ZSET, ON_KEY},
    {"zcard",             2, "sorted-set", "Counts the members",                 fields_count, READS | FAST, ZSET, ON_KEY, USE(MEASURED)},
    {"zscore",            3, "sorted-set", "Reads a score",                      sorted_sets_score, READS | FAST, ON_KEY},
    {"zmscore",          -3, "sorted-set", "Reads scores",                       sorted_sets_scores, READS | FAST, ON_KEY},
    {"zrank",            -3, "sorted-set", "Gives a rank, from the lowest",      sorted_sets_rank, READS | FAST, ON_KEY},
    {"zrevrank",         -3, "sorted-set", "Gives a rank, from the highest",     sorted_sets_rank, READS | FAST, REV, ON_KEY},
    {"zscan",            -3, "sorted-set", "Lists members, a page at a time",    fields_scan, READS, ZSET, ON_KEY},
    {"zrandmember",      -2, "sorted-set", "Picks members by chance",            fields_random, READS, ZSET, ON_KEY},
    {"zrange",           -4, "sorted-set", "Reads a range",                      sorted_ranges_read, READS, OPTION_ANY_RANGE, ON_KEY},
    {"zrevrange",        -4, "sorted-set", "Reads a range of ranks backwards",   sorted_ranges_read, READS, REV, ON_KEY},
    {"zrangebyscore",    -4, "sorted-set", "Reads a range of scores",            sorted_ranges_read, READS, BY_SCORE, ON_KEY},
    {"zrevrangebyscore", -4, "sorted-set", "Reads a range of scores backwards",  sorted_ranges_read, READS, BY_SCORE | REV, ON_KEY},
    {"zrangebylex",      -4, "sorted-set", "Reads a range of names",             sorted_ranges_read, READS, BY_LEX, ON_KEY},
    {"zrevrangebylex",   -4, "sorted-set", "Reads a range of names backwards",   sorted_ranges_read, READS, BY_LEX | REV, ON_KEY},
    {"zcount",            4, "sorted-set", "Counts a range of scores",           sorted_ranges_read, READS | FAST, BY_SCORE | COUNTS, ON_KEY},
    {"zlexcount",         4, "sorted-set", "Counts a range of names",            sorted_ranges_read, READS | FAST, BY_LEX | COUNTS, ON_KEY},
    {"zrangestore",      -5, "sorted-set", "Stores a range",                     sorted_ranges_store, WRITES | COPIES, ZSET | OPTION_ANY_RANGE | STORES, ON_KEYS(2, 1), USE(STORED)},
    {"zremrangebyrank",   4, "sorted-set", "Removes a range of ranks",           sorted_ranges_remove, FREES | CLAIMS, ON_KEY},
    {"zremrangebyscore",  4, "sorted-set", "Removes a range of scores",          sorted_ranges_remove, FREES | CLAIMS, BY_SCORE, ON_KEY},
    {"zremrangebylex",    4, "sorted-set", "Removes a range of names",           sorted_ranges_remove, FREES | CLAIMS, BY_LEX, ON_KEY},
    {"zpopmin",          -2, "sorted-set", "Takes the lowest members",           sorted_pops_pop, FREES | CLAIMS | FAST, ON_KEY, USE(READ_TOO)},
    {"zpopmax",          -2, "sorted-set", "Takes the highest members",          sorted_pops_pop, FREES | CLAIMS | FAST, REV, ON_KEY, USE(READ_TOO)},
    {"zmpop",            -4, "sorted-set", "Takes from the first key in use",    sorted_pops_multi, FREES | CLAIMS, .keys.count_at = 1, USE(READ_TOO)},
    {"bzpopmin",         -3, "sorted-set", "Takes the lowest member, or waits",  sorted_pops_wait, FREES | CLAIMS | FAST, ON_KEYS(-2, 1), .blocking = &SORTED_POP_BLOCKING, USE(READ_TOO)},
    {"bzpopmax",         -3, "sorted-set", "Takes the highest member, or waits", sorted_pops_wait, FREES | CLAIMS | FAST, REV, ON_KEYS(-2, 1), .blocking = &SORTED_POP_BLOCKING, USE(READ_TOO)},
    {"bzmpop",           -5, "sorted-set", "Takes from the first key, or waits", sorted_pops_multi, FREES | CLAIMS, .keys.count_at = 2, .blocking = &SORTED_MULTI_POP_BLOCKING, USE(READ_TOO)},
    {"zunion",           -3, "sorted-set", "Reads a union",                      combinations_run, 0, ZSET, .keys.count_at = 1},
    {"zinter",           -3, "sorted-set", "Reads an intersection",              combinations_run, 0, ZSET | INTER, .keys.count_at = 1},
    {"zdiff",            -3, "sorted-set", "Reads a difference",                 combinations_run, 0, ZSET | DIFF, .keys.count_at = 1},
    {"zintercard",       -3, "sorted-set", "Counts an intersection",             combinations_run, 0, ZSET | INTER | COUNTS, .keys.count_at = 1},
    {"zunionstore",      -4, "sorted-set", "Stores a union",                     combinations_run, WRITES | COPIES, ZSET | STORES, .keys = {1, 1, 1, .count_at = 2}, USE(STORED)},
    {"zinterstore",      -4, "sorted-set", "Stores an intersection",             combinations_run, WRITES | COPIES, ZSET | INTER | STORES, .keys = {1, 1, 1, .count_at = 2}, USE(STORED)},
    {"zdiffstore",       -4, "sorted-set", "Stores a difference",                combinations_run, WRITES | COPIES, ZSET | DIFF | STORES, .keys = {1, 1, 1, .count_at = 2}, USE(STORED)},

    {"lpush",   -3, "list", "Adds elements at the head",  lists_push, WRITES | CLAIMS | FAST, ON_KEY},
    {"rpush",   -3, "list", "Adds elements at the tail",  lists_push, WRITES | CLAIMS | FAST, OPTION_AT_TAIL, ON_KEY},
    {"lpushx",  -3, "list", "Adds elements at the head of a list that is there", lists_push, WRITES | CLAIMS | FAST, OPTION_IF_PRESENT, ON_KEY},
    {"rpushx",  -3, "list", "Adds elements at the tail of a list that is there", lists_push, WRITES | CLAIMS | FAST, OPTION_IF_PRESENT | OPTION_AT_TAIL, ON_KEY},
    {"llen",     2, "list", "Counts the elements",        lists_llen, READS | FAST, ON_KEY, USE(MEASURED)},
    {"lindex",   3, "list", "Reads an element",           lists_lindex, READS, ON_KEY},
    {"lrange",   4, "list", "Reads a range of elements",  lists_lrange, READS, ON_KEY},
    {"lpos",    -3, "list", "Finds elements",             lists_lpos, READS, ON_KEY},
    {"lset",     4, "list", "Replaces an element",        lists_lset, WRITES | CLAIMS, ON_KEY},
    {"linsert",  5, "list", "Adds an element beside another", lists_linsert, WRITES | CLAIMS, ON_KEY},
    {"lrem",     4, "list", "Removes equal elements",     lists_lrem, FREES | CLAIMS, ON_KEY},
    {"ltrim",    4, "list", "Keeps only a range",         lists_ltrim, FREES | CLAIMS, ON_KEY},
    {"lpop",    -2, "list", "Takes elements from the head", list_pops_pop, FREES | CLAIMS | FAST, ON_KEY, USE(READ_TOO)},
    {"rpop",    -2, "list", "Takes elements from the tail", list_pops_pop, FREES | CLAIMS | FAST, OPTION_AT_TAIL, ON_KEY, USE(READ_TOO)},
    {"blpop",   -3, "list", "Waits for an element at a head", list_pops_blocking_pop, FREES | CLAIMS, ON_KEYS(-2, 1), .blocking = &LIST_POP_BLOCKING, USE(READ_TOO)},
    {"brpop",   -3, "list", "Waits for an element at a tail", list_pops_blocking_pop, FREES | CLAIMS, OPTION_AT_TAIL, ON_KEYS(-2, 1), .blocking = &LIST_POP_BLOCKING, USE(READ_TOO)},
    {"lmpop",   -4, "list", "Takes elements from the first list that has any", list_pops_mpop, FREES | CLAIMS, .keys = {.count_at = 1}, USE(READ_TOO)},
    {"blmpop",  -5, "list", "Waits to do what LMPOP does", list_pops_mpop, FREES | CLAIMS, .keys = {.count_at = 2}, .blocking = &LIST_MPOP_BLOCKING, USE(READ_TOO)},
    {"lmove",    5, "list", "Moves an element to another list", list_pops_move, WRITES | CLAIMS, ON_KEYS(2, 1), USE(MOVED)},
    {"blmove",   6, "list", "Waits to do what LMOVE does", list_pops_move, WRITES | CLAIMS, ON_KEYS(2, 1), .blocking = &LIST_MOVE_BLOCKING, USE(MOVED)},
    {"rpoplpush",  3, "list", "Moves an element from a tail to a head", list_pops_move, WRITES | CLAIMS, ON_KEYS(2, 1), USE(MOVED)},
    {"brpoplpush", 4, "list", "Waits to do what RPOPLPUSH does", list_pops_move, WRITES | CLAIMS, ON_KEYS(2, 1), .blocking = &LIST_MOVE_BLOCKING, USE(MOVED)},

    {"publish",  3, "pubsub", "Sends a message to a channel",       publishing_publish, .traits = COMMAND_PUBLISHES | FAST},
    {"spublish", 3, "pubsub", "Sends a message to a shard channel", publishing_publish, COMMAND_PUBLISHES | FAST, .options = OPTION_ON_SHARD_CHANNELS},
    {"pubsub",  -2, "pubsub", "Commands about subscriptions",       .subcommands = pubsub_subcommands},

    {"xadd",       -5, "stream", "Adds an entry",                            streams_xadd, WRITES | FAST, ON_KEY},
    {"xtrim",      -4, "stream", "Deletes the oldest entries",               streams_xtrim, FREES, ON_KEY},
    {"xdel",       -3, "stream", "Deletes entries",                          streams_xdel, FREES | FAST, ON_KEY},
    {"xsetid",     -3, "stream", "Sets a stream's last id",                  streams_xsetid, WRITES | FAST, ON_KEY},
    {"xlen",        2, "stream", "Counts the entries",                       streams_xlen, FAST, ON_KEY, USE(MEASURED)},
    {"xrange",     -4, "stream", "Reads the entries between two ids",        streams_xrange, ON_KEY},
    {"xrevrange",  -4, "stream", "Reads those, the newest first",            streams_xrevrange, ON_KEY},
    {"xread",      -4, "stream", "Reads or awaits the entries after an id",  streams_xread, ON_STREAMS, .blocking = &STREAMS_XREAD_BLOCKING},
    {"xreadgroup", -7, "stream", "Reads or awaits entries for a group",      streams_xreadgroup, FREES | CLAIMS, ON_STREAMS, .blocking = &STREAMS_XREADGROUP_BLOCKING, USE(READ_TOO)},
    {"xack",       -4, "stream", "Acknowledges pending entries",             streams_xack, FREES | FAST, ON_KEY},
    {"xpending",   -3, "stream", "Lists pending entries",                    streams_xpending, ON_KEY},
    {"xclaim",     -6, "stream", "Takes over pending entries",               streams_xclaim, FREES | CLAIMS | FAST, ON_KEY, USE(READ_TOO)},
    {"xautoclaim", -6, "stream", "Takes over pending entries that are idle", streams_xautoclaim, FREES | CLAIMS | FAST, ON_KEY, USE(READ_TOO)},
    {"xgroup",     -2, "stream", "Commands about a stream's groups",         .subcommands = xgroup_subcommands},
    {"xinfo",      -2, "stream", "Commands that describe a stream",          .subcommands = xinfo_subcommands},

    {"del",    -2, "generic", "Deletes keys",                   keys_del, FREES, ON_KEYS(-1, 1), PARTS_AS_SUM},
    {"unlink", -2, "generic", "Deletes keys",                   keys_del, FREES | FAST, ON_KEYS(-1, 1), PARTS_AS_SUM},
    {"exists", -2, "generic", "Counts those of the keys that are there", keys_exists, GLANCES | FAST, ON_KEYS(-1, 1), PARTS_AS_SUM, USE(MEASURED)},
    {"type",    2, "generic", "Gives a key's type",             keys_type, GLANCES | FAST, ON_KEY, USE(MEASURED)},
    {"touch",  -2, "generic", "Counts those of the keys that are there", keys_exists, READS | FAST, ON_KEYS(-1, 1), PARTS_AS_SUM, USE(MEASURED)},
    {"rename",  3, "generic", "Moves a value to another key",   key_moves_rename, WRITES | COPIES, ON_KEYS(2, 1), USE(MOVED)},
    {"renamenx", 3, "generic", "Moves a value to a key that is absent", key_moves_rename, WRITES | COPIES | FAST, OPTION_IF_ABSENT, ON_KEYS(2, 1), USE(MOVED)},
    {"move",    3, "generic", "Moves a key to another database", key_moves_move, WRITES | COPIES | FAST, OPTION_IN_ANY_DATABASE, ON_KEY, USE(READ_TOO)},
    {"copy",   -3, "generic", "Copies a value to another key",  key_moves_copy, WRITES | COPIES, OPTION_IN_ANY_DATABASE, ON_KEYS(2, 1), USE(COPIED)},
    {"randomkey", 1, "generic", "Gives any key",                databases_random_key, .traits = ON_ALL},
    {"memory", -2, "server",  "Commands about memory",          .subcommands = memory_subcommands},
    {"swapdb",  3, "server",  "Swaps the keys of two databases", databases_swap, FREES | ON_ALL | FAST | DANGEROUS, .options = OPTION_ALL_DATABASES},
    {"scan",   -2, "generic", "Lists keys, a page at a time",   listings_scan, .traits = ON_ALL},
    {"keys",    2, "generic", "Lists the keys that match",      listings_keys, .traits = ON_ALL | DANGEROUS},
    {"dbsize",  1, "server",  "Counts the database's keys",     databases_size, .traits = ON_ALL | FAST},
    {"flushdb",  -1, "server", "Deletes the database's keys",   databases_flush, .traits = FREES | ON_ALL | DANGEROUS},
    {"flushall", -1, "server", "Deletes every database's keys", databases_flush, FREES | ON_ALL | DANGEROUS, .options = OPTION_ALL_DATABASES},

    {"expire",     -3, "generic", "Sets a deadline, in seconds from now",  deadlines_expire, FREES | FAST, ON_KEY},
    {"pexpire",    -3, "generic", "Sets a deadline, in ms from now",       deadlines_expire, FREES | FAST, IN_MS, ON_KEY},
    {"expireat",   -3, "generic", "Sets a deadline, in Unix seconds",      deadlines_expire, FREES | FAST, ABSOLUTE, ON_KEY},
    {"pexpireat",  -3, "generic", "Sets a deadline, in Unix ms",           deadlines_expire, FREES | FAST, ABSOLUTE | IN_MS, ON_KEY},
    {"ttl",         2, "generic", "Gives the seconds that a key has left", deadlines_ttl, GLANCES | FAST, ON_KEY},
    {"pttl",        2, "generic", "Gives the ms that a key has left",      deadlines_ttl, GLANCES | FAST, IN_MS, ON_KEY},
    {"expiretime",  2, "generic", "Gives a deadline, in Unix seconds",     deadlines_ttl, GLANCES | FAST, ABSOLUTE, ON_KEY},
    {"pexpiretime", 2, "generic", "Gives a deadline, in Unix ms",          deadlines_ttl, GLANCES | FAST, ABSOLUTE | IN_MS, ON_KEY},
    {"persist",     2, "generic", "Removes a deadline",                    deadlines_persist, FREES | FAST, ON_KEY},
    {.name = ""},
};
/* clang-format on */
