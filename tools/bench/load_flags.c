/* The table of the load flags. load_rules.c turns what they set into options. */
#include "base/bytes.h"
#include "base/memory.h"
#include "bench/load_flag_values.h"

#include <baton/value.h>
#include <baton/wire.h>

enum { YEAR_SECONDS = 365 * 24 * 3600, OPERATIONS_MAX = BATON_PARTS_MAX / 4 };

/* clang-format off */
#define INTEGER(member, low, high) .integer = unset_integer(&flags->member), .min = (low), .max = (high)
#define NUMBER(member, low, high) .number = unset_number(&flags->member), .min = (low), .max = (high)
#define NDB .one_dash = true
#define IGNORED_FLAG_ROW(name, argument) \
    {#name, argument, .given = &flags->name##_given, .text = (argument) ? &flags->name##_value : NULL},
/* clang-format on */

static int64_t *unset_integer(int64_t *integer)
{
    *integer = FLAG_NOT_GIVEN;
    return integer;
}

static double *unset_number(double *number)
{
    *number = FLAG_NOT_GIVEN;
    return number;
}

struct load_flags *load_flags_new(const struct load_options *defaults)
{
    struct load_flags *flags = memory_need(sizeof *flags);
    flags->defaults = *defaults;

    /* clang-format off */
    const struct flag rows[] = {
        {.help = "The load"},
        {"workload", "NAME", "one of the workloads above (flexasynch)", .text = &flags->workload},
        {"protocol", "NAME", "native, which is baton's own, or resp, which is Redis's (native)", .text = &flags->protocol},
        {"seconds", "S", "how long a timed phase runs (5; in flexasynch, one pass over the rows)", NUMBER(seconds, 0.001, YEAR_SECONDS)},
        {"rate", "OPS", "send this many operations a second; latency counts from when each was due", NUMBER(rate, 0.01, 1e9)},
        {"warmup", "S", "run each timed phase this long before measuring it", NUMBER(warm_up_seconds, 0, YEAR_SECONDS)},
        {"t", "N", "threads; each sends -p transactions and waits for them all", NDB, INTEGER(requesters, 1, 1024)},
        {"con", "N", "connections that the threads share", NDB, INTEGER(connections, 1, 1024)},
        {"p", "N", "transactions in flight for each thread", NDB, INTEGER(parallel, 1, 1024)},
        {"c", "N", "operations in a transaction; in resp, keys of an MGET or MSET (1)", NDB, INTEGER(operations, 1, OPERATIONS_MAX)},
        {"executor_cpus", "LIST", "CPUs that the load has to itself, such as 2-3", NDB, .text = &flags->cpus},
        {"dirty", NULL, "reads see committed data, and take no lock (the default); also -dirty_read", NDB, .given = &flags->read_locks[LOAD_READ_COMMITTED]},
        {"dirty_read", .given = &flags->read_locks[LOAD_READ_COMMITTED]},
        {"locked_read", NULL, "reads hold a shared lock until the commit", NDB, .given = &flags->read_locks[LOAD_READ_SHARED]},
        {"exclusive_read", NULL, "reads hold an exclusive lock until the commit", NDB, .given = &flags->read_locks[LOAD_READ_EXCLUSIVE]},
        {"simple", NULL, "reads take a shared lock and drop it at once", NDB, .given = &flags->read_locks[LOAD_READ_SIMPLE]},
        {"adaptive", NULL, "threads on one connection send together (the default)", NDB, .given = &flags->sendings[LOAD_SEND_ADAPTIVE]},
        {"force", NULL, "each thread sends at once", NDB, .given = &flags->sendings[LOAD_SEND_FORCED]},
        {"non_adaptive", NULL, "send every 10 ms", NDB, .given = &flags->sendings[LOAD_SEND_TIMED]},

        {.help = "The flexasynch workload, whose number of rows is the product of -t, -p, -o and -c"},
        {"o", "N", "how many times each thread sends -p transactions in a pass", NDB, INTEGER(rounds, 1, INT32_MAX)},
        {"l", "N", "loops over the five phases; 0 is forever (1)", NDB, INTEGER(loops, 0, INT32_MAX)},
        {"r", "N", "extra passes of each read phase (0)", NDB, INTEGER(extra_reads, 0, INT32_MAX)},
        {"write", NULL, "inserts and updates overwrite whatever is there", NDB, .given = &flags->overwrite},
        {"kv", NULL, "store the rows as plain keys and values, as resp does", .given = &flags->on_kv},

        {.help = "The tables of flexasynch, scan and lookup"},
        {"a", "N", "columns, of which the first is the key (25)", NDB, INTEGER(columns, 2, 511)},
        {"s", "N", "32-bit words in a column (1)", NDB, INTEGER(column_words, 1, 1000)},
        {"num_tables", "N", "tables that the rows are spread over (1)", NDB, INTEGER(tables, 1, LOAD_TABLES_MAX)},
        {"num_indexes", "N", "ordered indexes on each table (0)", NDB, INTEGER(indexes, 0, BATON_INDEXES_MAX)},
        {"temp", NULL, "their rows are not written to disk", NDB, .given = &flags->temporary},
        {"no_table_create", NULL, "use the tables of an earlier -create_table", NDB, .given = &flags->existing_table},

        {.help = "The other workloads"},
        {"keys", "N", "rows, or tatp's subscribers (100000); transfer's accounts (1000)", INTEGER(keys, 1, UINT32_MAX)},
        {"value-size", "BYTES", "the size of a plain key's value, such as 16 or 1M (100)", .text = &flags->value_size},
        {"read-share", "PERCENT", "the share of reads (90); in transfer, of checks of the total (10)", INTEGER(read_percent, 0, 100)},
        {"distribution", "NAME", "how keys are drawn: uniform (the default), zipf, or tatp's own nurand", .text = &flags->distribution},
        {"zipf", "EXPONENT", "draw keys by zipf; the higher, the more a few keys get (0.99)", NUMBER(zipf_exponent, 0.01, 5)},
        {"fields", "N", "mixed in resp: rows are hashes of N fields, for HSET and HMGET", INTEGER(fields, 1, 100000)},
        {"read-fields", "N", "fields in an HMGET (all)", INTEGER(fields_read, 1, 100000)},
        {"scan-rows", "N", "rows in a scan (100)", INTEGER(scan_rows, 1, UINT32_MAX)},
        {"by-key", NULL, "lookup reads by the primary key, for comparison", .given = &flags->by_key},
        {"seed", "N", "the seed for drawing keys (1)", INTEGER(seed, 0, UINT32_MAX)},

        {.help = "One step at a time, on rows that outlast the run"},
        {"create_table", NULL, "only create the tables", NDB, .given = &flags->steps[LOAD_STEP_CREATE_TABLE]},
        {"insert", NULL, "only insert the rows", NDB, .given = &flags->steps[LOAD_STEP_INSERT]},
        {"read", NULL, "only run flexasynch's read phase; the last three flags time it", NDB, .given = &flags->steps[LOAD_STEP_READ]},
        {"update", NULL, "only run its update phase, timed in the same way", NDB, .given = &flags->steps[LOAD_STEP_UPDATE]},
        {"reuse", NULL, "only run the measured phase of any other workload", .given = &flags->existing_rows},
        {"delete", NULL, "only delete the rows", NDB, .given = &flags->steps[LOAD_STEP_DELETE]},
        {"drop_table", NULL, "only drop the tables", NDB, .given = &flags->steps[LOAD_STEP_DROP_TABLE]},
        {"table", "N", "the number in the name of the tables or keys (0)", NDB, INTEGER(table_number, 0, 999)},
        {"n", NULL, "use that fixed name in a whole run too, in place of a random one", NDB, .given = &flags->fixed_name},
        {"warmup_time", "S", "as --warmup (10 for -read and -update)", NDB, NUMBER(warm_up_seconds, 0, YEAR_SECONDS)},
        {"execution_time", "S", "as --seconds (30 for -read and -update)", NDB, NUMBER(seconds, 0.001, YEAR_SECONDS)},
        {"cooldown_time", "S", "go on this long after measuring (10 for -read and -update)", NDB, NUMBER(cool_down_seconds, 0, YEAR_SECONDS)},
        IGNORED_FLAG_TABLE(IGNORED_FLAG_ROW)
        {0}};
    /* clang-format on */

    _Static_assert(sizeof rows <= sizeof flags->rows, "LOAD_FLAG_ROWS_MAX holds every flag");
    memcpy(flags->rows, rows, sizeof rows);
    return flags;
}

const struct flag *load_flags_list(const struct load_flags *flags)
{
    return flags->rows;
}
