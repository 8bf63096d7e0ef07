/* Redis's commands on data. Each names its function, which the file of its family has. */
#include "commands/command.h"
#include "commands/families.h"

#define ON_KEYS(its_last, its_step) .keys = {.first = 1, .last = (its_last), .step = (its_step)}
#define ON_KEY ON_KEYS(1, 1)

#define READS COMMAND_IS_SHAREABLE
#define WRITES COMMAND_WRITES
#define FREES (COMMAND_WRITES | COMMAND_FREES)
#define CLAIMS COMMAND_CLAIMS
#define COPIES (COMMAND_CLAIMS | COMMAND_COPIES)
#define ON_ALL COMMAND_ON_ALL_PARTITIONS

#define IN_MS OPTION_TIME_IN_MS
#define ABSOLUTE OPTION_TIME_IS_ABSOLUTE

/* clang-format off */
const struct command COMMANDS[] = {
    {"get",     2, "string", "Reads a string",                         strings_get, READS, ON_KEY},
    {"set",    -3, "string", "Writes a string",                        strings_set, WRITES, ON_KEY},
    {"mget",   -2, "string", "Reads strings at one moment",            strings_mget, READS, ON_KEYS(-1, 1), PARTS_AS_ARRAY},
    {"mset",   -3, "string", "Writes strings at one moment",           strings_set, WRITES, ON_KEYS(-1, 2), PARTS_AS_OK},
    {"msetnx", -3, "string", "Writes strings if all keys are absent",  strings_msetnx, WRITES, ON_KEYS(-1, 2)},
    {"incr",    2, "string", "Adds 1 to a number",                     strings_increment, WRITES, ON_KEY},
    {"incrby",  3, "string", "Adds to a number",                       strings_increment, WRITES, ON_KEY},
    {"decr",    2, "string", "Subtracts 1 from a number",              strings_increment, WRITES, OPTION_SUBTRACTS, ON_KEY},
    {"decrby",  3, "string", "Subtracts from a number",                strings_increment, WRITES, OPTION_SUBTRACTS, ON_KEY},
    {"setex",   4, "string", "Writes a string that lasts for seconds", strings_setex, WRITES, ON_KEY},
    {"psetex",  4, "string", "Writes a string that lasts for ms",      strings_setex, WRITES, IN_MS, ON_KEY},
    {"setnx",   3, "string", "Writes a string if the key is absent",   strings_setnx, WRITES, ON_KEY},
    {"getset",  3, "string", "Reads a string and replaces it",         strings_getset, WRITES, ON_KEY},
    {"getex",  -2, "string", "Reads a string and sets its deadline",   strings_getex, FREES, ON_KEY},
    {"getdel",  2, "string", "Reads a string and deletes it",          strings_getdel, FREES, ON_KEY},
    {"append",  3, "string", "Adds to the end of a string",            strings_append, WRITES, ON_KEY},
    {"strlen",  2, "string", "Gives a string's length",                strings_strlen, READS, ON_KEY},

    {"hget",    3, "hash", "Reads a field",                  hashes_hget, READS, ON_KEY},
    {"hmget",  -3, "hash", "Reads fields",                   hashes_hmget, READS, ON_KEY},
    {"hset",   -4, "hash", "Writes fields",                  hashes_hset, WRITES, ON_KEY},
    {"hmset",  -4, "hash", "Writes fields",                  hashes_hset, WRITES, OPTION_ANSWERS_OK, ON_KEY},
    {"hsetnx",  4, "hash", "Writes a field if it is absent", hashes_hsetnx, WRITES, ON_KEY},
    {"hincrby", 4, "hash", "Adds to the number in a field",  hashes_hincrby, WRITES, ON_KEY},
    {"hdel",   -3, "hash", "Deletes fields",                 hashes_hdel, FREES, ON_KEY},
    {"hgetall", 2, "hash", "Reads all names and values",     hashes_hgetall, READS, OPTION_WITH_NAMES | OPTION_WITH_VALUES, ON_KEY},
    {"hkeys",   2, "hash", "Reads all names",                hashes_hgetall, READS, OPTION_WITH_NAMES, ON_KEY},
    {"hvals",   2, "hash", "Reads all values",               hashes_hgetall, READS, OPTION_WITH_VALUES, ON_KEY},
    {"hlen",    2, "hash", "Counts the fields",              hashes_hlen, READS, ON_KEY},
    {"hexists", 3, "hash", "Says whether a field is there",  hashes_hexists, READS, ON_KEY},

    {"del",    -2, "generic", "Deletes keys",                   keys_del, FREES, ON_KEYS(-1, 1), PARTS_AS_SUM},
    {"unlink", -2, "generic", "Deletes keys",                   keys_del, FREES, ON_KEYS(-1, 1), PARTS_AS_SUM},
    {"exists", -2, "generic", "Counts those of the keys that are there", keys_exists, READS, ON_KEYS(-1, 1), PARTS_AS_SUM},
    {"type",    2, "generic", "Gives a key's type",             keys_type, READS, ON_KEY},
    {"rename",  3, "generic", "Moves a value to another key",   keys_rename, WRITES | COPIES, ON_KEYS(2, 1)},
    {"scan",   -2, "generic", "Lists keys, a page at a time",   listings_scan, .traits = ON_ALL},
    {"keys",    2, "generic", "Lists the keys that match",      listings_keys, .traits = ON_ALL},
    {"dbsize",  1, "server",  "Counts the database's keys",     databases_size, .traits = ON_ALL},
    {"flushdb",  -1, "server", "Deletes the database's keys",   databases_flush, .traits = FREES | ON_ALL},
    {"flushall", -1, "server", "Deletes every database's keys", databases_flush, FREES | ON_ALL, .options = OPTION_ALL_DATABASES},

    {"expire",     -3, "generic", "Sets a deadline, in seconds from now",  deadlines_expire, FREES, ON_KEY},
    {"pexpire",    -3, "generic", "Sets a deadline, in ms from now",       deadlines_expire, FREES, IN_MS, ON_KEY},
    {"expireat",   -3, "generic", "Sets a deadline, in Unix seconds",      deadlines_expire, FREES, ABSOLUTE, ON_KEY},
    {"pexpireat",  -3, "generic", "Sets a deadline, in Unix ms",           deadlines_expire, FREES, ABSOLUTE | IN_MS, ON_KEY},
    {"ttl",         2, "generic", "Gives the seconds that a key has left", deadlines_ttl, READS, ON_KEY},
    {"pttl",        2, "generic", "Gives the ms that a key has left",      deadlines_ttl, READS, IN_MS, ON_KEY},
    {"expiretime",  2, "generic", "Gives a deadline, in Unix seconds",     deadlines_ttl, READS, ABSOLUTE, ON_KEY},
    {"pexpiretime", 2, "generic", "Gives a deadline, in Unix ms",          deadlines_ttl, READS, ABSOLUTE | IN_MS, ON_KEY},
    {"persist",     2, "generic", "Removes a deadline",                    deadlines_persist, FREES, ON_KEY},
    {.name = ""},
};
/* clang-format on */
