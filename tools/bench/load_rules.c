/* From the flags as typed to a load's options: the defaults, and which flags go together. */
#include "base/bytes.h"
#include "base/units.h"
#include "bench/load_flag_values.h"
#include "bench/tatp_rows.h"
#include "machine/machine.h"

#include <baton/value.h>
#include <baton/wire.h>

enum {
    MIXED_KEYS = 100000,
    MIXED_VALUE_BYTES = 100,
    MIXED_READ_PERCENT = 90,
    FIELD_VALUE_BYTES = 8,
    TRANSFER_ACCOUNTS = 1000,
    TRANSFER_AUDIT_PERCENT = 10,
    LONE_WARM_UP_SECONDS = 10,
    LONE_SECONDS = 30,
    LONE_COOL_DOWN_SECONDS = 10
};

/* Requests wait in the client's memory until the socket takes them. */
static const double IN_FLIGHT_BYTES_MAX = 4.0 * GIB;
static const double OPERATION_OVERHEAD_BYTES = 128;

static bool given(double value)
{
    return value != FLAG_NOT_GIVEN;
}

static uint32_t integer_or(int64_t value, uint32_t otherwise)
{
    return value == FLAG_NOT_GIVEN ? otherwise : (uint32_t)value;
}

static double number_or(double value, double otherwise)
{
    return given(value) ? value : otherwise;
}

static unsigned choice_or(const char *what, const char *word, const char *const *names, size_t count,
                          unsigned otherwise)
{
    return word ? (unsigned)cli_choose(what, word, names, count) : otherwise;
}

/* The index of the switch that is on. False if several are. */
static bool pick_switch(const bool *switches, unsigned count, unsigned *picked)
{
    unsigned on = 0;
    for (unsigned i = 0; i < count; i++)
        if (switches[i]) {
            *picked = i;
            on++;
        }
    return on <= 1;
}

static bool resolve_choices(const struct load_flags *flags, struct load_options *options,
                            struct failure *failure)
{
    options->protocol =
        choice_or("protocol", flags->protocol, LOAD_PROTOCOL_NAMES, LOAD_PROTOCOLS, options->protocol);
    options->workload =
        choice_or("workload", flags->workload, LOAD_WORKLOAD_NAMES, LOAD_WORKLOADS, options->workload);
    if (options->workload == LOAD_TATP)
        options->distribution = LOAD_NURAND;
    options->distribution =
        choice_or("distribution", flags->distribution, LOAD_DISTRIBUTION_NAMES, LOAD_DISTRIBUTIONS,
                  given(flags->zipf_exponent) ? LOAD_ZIPF : options->distribution);

    unsigned step = options->step;
    unsigned read_lock = options->read_lock;
    unsigned sending = options->sending;
    if (!pick_switch(flags->steps, LOAD_STEPS, &step) || (step != LOAD_STEP_ALL && flags->existing_rows))
        return failure_set(failure,
                           "give only one of -create_table, -insert, -read, -update, --reuse, -delete "
                           "and -drop_table; with none, the run does every step");
    if (!pick_switch(flags->read_locks, LOAD_READ_LOCKS, &read_lock))
        return failure_set(failure, "give only one of -dirty, -locked_read, -exclusive_read and -simple");
    if (!pick_switch(flags->sendings, LOAD_SENDINGS, &sending))
        return failure_set(failure, "give only one of -adaptive, -force and -non_adaptive");
    options->step = step;
    options->read_lock = read_lock;
    options->sending = sending;

    options->overwrite |= flags->overwrite;
    options->temporary |= flags->temporary;
    options->existing_rows = flags->existing_rows;
    options->existing_table = flags->existing_table;
    options->fixed_name = flags->fixed_name || given((double)flags->table_number) || step != LOAD_STEP_ALL ||
                          flags->existing_table || flags->existing_rows;
    options->by_key = flags->by_key;
    bool needs_tables =
        options->workload == LOAD_SCAN || options->workload == LOAD_LOOKUP || options->workload == LOAD_TATP;
    options->on_kv = !needs_tables && (options->on_kv || flags->on_kv || options->protocol == LOAD_RESP ||
                                       options->workload != LOAD_FLEXASYNCH);
    return true;
}

static void resolve_numbers(const struct load_flags *flags, struct load_options *options)
{
    options->requesters = integer_or(flags->requesters, options->requesters);
    options->connections = MIN(integer_or(flags->connections, options->connections), options->requesters);
    options->parallel = integer_or(flags->parallel, options->parallel);
    options->rounds = integer_or(flags->rounds, options->rounds);
    options->operations = integer_or(flags->operations, options->operations);
    options->loops = integer_or(flags->loops, options->loops);
    options->extra_reads = integer_or(flags->extra_reads, options->extra_reads);
    options->columns = integer_or(flags->columns, options->columns);
    options->column_words = integer_or(flags->column_words, options->column_words);
    options->tables =
        options->workload == LOAD_TATP ? TATP_TABLES : integer_or(flags->tables, options->tables);
    options->indexes = integer_or(flags->indexes, options->indexes);
    options->table_number = integer_or(flags->table_number, options->table_number);
    options->fields = integer_or(flags->fields, options->fields);
    options->fields_read = integer_or(flags->fields_read, options->fields);
    options->seed = integer_or(flags->seed, options->seed);
    options->zipf_exponent = number_or(flags->zipf_exponent, options->zipf_exponent);
    options->rate = number_or(flags->rate, options->rate);

    bool transfers = options->workload == LOAD_TRANSFER;
    options->keys = integer_or(flags->keys, transfers ? TRANSFER_ACCOUNTS : MIXED_KEYS);
    options->read_percent =
        integer_or(flags->read_percent, transfers ? TRANSFER_AUDIT_PERCENT : MIXED_READ_PERCENT);
    options->scan_rows = integer_or(flags->scan_rows, MIN(options->scan_rows, options->keys));

    bool lone = options->step == LOAD_STEP_READ || options->step == LOAD_STEP_UPDATE;
    options->seconds = number_or(flags->seconds, lone ? LONE_SECONDS : options->seconds);
    options->warm_up_seconds =
        number_or(flags->warm_up_seconds, lone ? LONE_WARM_UP_SECONDS : options->warm_up_seconds);
    options->cool_down_seconds = number_or(flags->cool_down_seconds, lone ? LONE_COOL_DOWN_SECONDS : 0);
}

static bool resolve_sizes(const struct load_flags *flags, struct load_options *options,
                          struct failure *failure)
{
    uint64_t value_bytes = (uint64_t)(options->columns - 1) * options->column_words * sizeof(uint32_t);
    if (options->workload == LOAD_MIXED && flags->columns == FLAG_NOT_GIVEN &&
        flags->column_words == FLAG_NOT_GIVEN)
        value_bytes = options->fields ? FIELD_VALUE_BYTES : MIXED_VALUE_BYTES;
    if (flags->value_size && (!units_parse(flags->value_size, &value_bytes) || value_bytes < 1 ||
                              value_bytes > BATON_VALUE_BYTES_MAX))
        return failure_set(failure, "--value-size takes a size from 1 to 64M, not \"%s\"", flags->value_size);
    options->value_bytes = (uint32_t)value_bytes;

    double in_flight = (double)options->requesters * options->parallel * options->operations;
    if (in_flight * ((double)value_bytes + OPERATION_OVERHEAD_BYTES) * MAX(options->fields, 1) >
        IN_FLIGHT_BYTES_MAX)
        return failure_set(failure,
                           "over 4 GiB of values would be in flight; lower -t, -p, -c or their size");
    if (options->workload != LOAD_FLEXASYNCH)
        return true;
    if (in_flight * options->rounds > UINT32_MAX)
        return failure_set(failure,
                           "the product of -t, -p, -o and -c is %.0f rows, and the most is %u; for a longer "
                           "run, use --seconds or -l",
                           in_flight * options->rounds, UINT32_MAX);
    options->keys = (uint32_t)(in_flight * options->rounds);
    return true;
}

static bool resolve_cpus(const struct load_flags *flags, struct load_options *options,
                         struct failure *failure)
{
    struct failure cause;
    if (!flags->cpus)
        return true;
    if (!cpu_list_parse(&options->cpus, flags->cpus, &cause))
        return failure_set(failure, "-executor_cpus: %s", cause.message);
    struct machine machine;
    machine_detect(&machine);
    cpu_set_t usable = machine_allowed_cpus(&machine);
    cpu_set_t unusable = cpu_list_without(&options->cpus, &usable);
    if (CPU_COUNT(&unusable))
        return failure_set(failure, "-executor_cpus names CPU %d, but this process may use only CPUs %s",
                           cpu_list_next(&unusable, 0), cpu_list_format(&usable).text);
    return true;
}

/* A flag that would silently do nothing is refused: its user expects another load than the one they would
 * get. */
static bool check_that_flags_fit(const struct load_flags *flags, const struct load_options *options,
                                 struct failure *failure)
{
    bool flexasynch = options->workload == LOAD_FLEXASYNCH;
    bool mixed = options->workload == LOAD_MIXED;
    bool transfer = options->workload == LOAD_TRANSFER;
    bool scan = options->workload == LOAD_SCAN;
    bool counters = options->workload == LOAD_COUNTERS;
    bool lookup = options->workload == LOAD_LOOKUP;
    bool tatp = options->workload == LOAD_TATP;
    bool resp = options->protocol == LOAD_RESP;
    bool locks = options->read_lock != LOAD_READ_COMMITTED;

    const struct {
        bool broken;
        const char *message;
    } rules[] = {
        {tatp && (resp || flags->on_kv), "tatp needs tables: leave out --protocol resp and --kv"},
        {tatp && (flags->columns != FLAG_NOT_GIVEN || flags->column_words != FLAG_NOT_GIVEN ||
                  flags->tables != FLAG_NOT_GIVEN || options->indexes || flags->value_size),
         "tatp's tables are fixed; leave out -a, -s, -num_tables, -num_indexes and --value-size"},
        {tatp && (locks || options->overwrite),
         "tatp's transactions are fixed; leave out the lock flag and -write"},
        {!tatp && options->distribution == LOAD_NURAND, "--distribution nurand needs --workload tatp"},
        {flexasynch && flags->keys != FLAG_NOT_GIVEN, "in flexasynch, the number of rows is the product of "
                                                      "-t, -p, -o and -c; --keys is for the other workloads"},
        {flexasynch && options->distribution == LOAD_ZIPF,
         "flexasynch takes its rows in turn; for Zipf keys, add --workload mixed"},
        {given(flags->zipf_exponent) && options->distribution != LOAD_ZIPF,
         "--zipf and --distribution uniform exclude each other, as do --zipf and nurand"},
        {flexasynch && options->existing_rows,
         "--reuse is for the other workloads; flexasynch has -read and -update"},
        {!flexasynch && (options->step == LOAD_STEP_READ || options->step == LOAD_STEP_UPDATE),
         "-read and -update are phases of flexasynch; this workload has --reuse"},
        {!mixed && !transfer && flags->read_percent != FLAG_NOT_GIVEN,
         "--read-share is for --workload mixed and transfer"},
        {flags->value_size && !options->on_kv,
         "a table's rows are sized by -a and -s; --value-size needs --kv or --workload mixed"},
        {options->on_kv && (options->tables > 1 || options->indexes || options->temporary),
         "-num_tables, -num_indexes and -temp need tables: flexasynch, scan or lookup, over native, without "
         "--kv"},
        {options->indexes >= options->columns,
         "each of -num_indexes takes a column besides the key; raise -a"},
        {resp && locks, "resp has no locked reads; use --protocol native"},
        {scan && (resp || flags->on_kv), "range scans need a table: leave out --protocol resp and --kv"},
        {scan && options->tables > 1, "scan reads one table; leave out -num_tables"},
        {scan && locks, "scans take no locks; leave out the lock flag"},
        {scan && options->scan_rows > options->keys, "--scan-rows is more than --keys"},
        {!scan && flags->scan_rows != FLAG_NOT_GIVEN, "--scan-rows needs --workload scan"},
        {lookup && (resp || flags->on_kv),
         "a unique index needs a table: leave out --protocol resp and --kv"},
        {lookup && (options->columns < 3 || options->column_words > 1),
         "lookup's index is on two columns of one word; give -a 3 or more, and leave out -s"},
        {lookup && options->indexes == BATON_INDEXES_MAX,
         "lookup needs one index itself; lower -num_indexes"},
        {!lookup && options->by_key, "--by-key needs --workload lookup"},
        {!flexasynch && !mixed && options->operations > 1, "-c is for flexasynch and mixed"},
        {transfer && options->keys < 2, "a transfer needs two accounts; raise --keys"},
        {counters && !resp, "counters sends MULTI, INCR and EXEC; add --protocol resp"},
        {counters && flags->value_size, "a counter holds a number; leave out --value-size"},
        {options->fields && !(mixed && resp && options->operations == 1),
         "--fields needs --workload mixed and --protocol resp, without -c"},
        {options->fields_read > options->fields, "--read-fields is more than --fields"},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (rules[i].broken)
            return failure_set(failure, "%s", rules[i].message);
    return true;
}

static void give_notices(const struct load_flags *flags, const struct load_options *options)
{
#define IGNORED_FLAG_NOTICE(name, argument) \
    if (flags->name##_given)                \
        cli_notice("flexAsynch's -%s has no effect on baton", #name);
    IGNORED_FLAG_TABLE(IGNORED_FLAG_NOTICE)
#undef IGNORED_FLAG_NOTICE

    if (options->workload != LOAD_FLEXASYNCH && (flags->rounds != FLAG_NOT_GIVEN || options->extra_reads))
        cli_notice("-o and -r have no effect on this workload; it runs for --seconds");
    if (flags->connections > options->connections)
        cli_notice("a thread uses one connection, so -t %u leaves the other connections of -con unopened",
                   options->requesters);
}

bool load_flags_resolve(const struct load_flags *flags, struct load_options *options, struct failure *failure)
{
    *options = flags->defaults;
    if (!resolve_choices(flags, options, failure))
        return false;
    resolve_numbers(flags, options);
    if (!check_that_flags_fit(flags, options, failure) || !resolve_sizes(flags, options, failure) ||
        !resolve_cpus(flags, options, failure))
        return false;
    give_notices(flags, options);
    return true;
}
