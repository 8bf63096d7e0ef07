#include "node/options.h"

#include <getopt.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "config/config_file.h"
#include "config/text_file.h"
#include "node/help.h"

enum flag {
    FLAG_CONFIG = 'c',
    FLAG_HELP = 'h',
    FLAG_NODE_ID = 256,
    FLAG_THREAD_CONFIG,
    FLAG_PORT,
    FLAG_DATA_DIR,
    FLAG_SET,
    FLAG_CHECK,
    FLAG_JSON,
    FLAG_CPUS,
    FLAG_TOPOLOGY,
    FLAG_VERIFY,
    FLAG_RESTORE,
    FLAG_LEAVE_CLUSTER,
    FLAG_VERSION,
};

static const struct option FLAGS[] = {
    {"config", required_argument, NULL, FLAG_CONFIG},
    {"node-id", required_argument, NULL, FLAG_NODE_ID},
    {"thread-config", required_argument, NULL, FLAG_THREAD_CONFIG},
    {"port", required_argument, NULL, FLAG_PORT},
    {"data-dir", required_argument, NULL, FLAG_DATA_DIR},
    {"set", required_argument, NULL, FLAG_SET},
    {"check", no_argument, NULL, FLAG_CHECK},
    {"json", no_argument, NULL, FLAG_JSON},
    {"cpus", required_argument, NULL, FLAG_CPUS},
    {"topology", required_argument, NULL, FLAG_TOPOLOGY},
    {"verify", no_argument, NULL, FLAG_VERIFY},
    {"restore", required_argument, NULL, FLAG_RESTORE},
    {"leave-cluster", no_argument, NULL, FLAG_LEAVE_CLUSTER},
    {"help", no_argument, NULL, FLAG_HELP},
    {"version", no_argument, NULL, FLAG_VERSION},
    {0},
};

/* A setting from the command line. These wait until the file has been read, wherever -c stands. */
struct override {
    const char *origin;
    const char *name; /* NULL if `value` is Key=Value */
    const char *value;
};

static bool add_override(struct command_line *line, const char *origin, const char *name)
{
    line->overrides[line->override_count++] = (struct override){origin, name, optarg};
    return true;
}

static bool parse_count(const char *flag, unsigned max, unsigned *count, struct failure *failure)
{
    uint64_t number = 0;
    if (!units_parse(optarg, &number) || number < 1 || number > max)
        return failure_set(failure, "%s: \"%.64s\" is not valid; use a whole number from 1 to %u", flag,
                           optarg, max);
    *count = (unsigned)number;
    return true;
}

static bool choose_action(struct options *options, enum action action, struct failure *failure)
{
    if (options->action != ACTION_RUN && options->action != action)
        return failure_set(failure, "--check, --verify and --restore exclude each other; give one");
    options->action = action;
    return true;
}

static bool refuse_flag(const char *word, struct failure *failure)
{
    if (optopt >= FLAG_NODE_ID)
        return failure_set(failure, "%.*s takes no value", (int)strcspn(word, "="), word);

    const char *undashed = word + strspn(word, "-");
    char *name = text_trimmed(undashed, strcspn(undashed, "="));
    struct suggestion suggestion = {.misspelt = name};
    for (const struct option *flag = FLAGS; flag->name; flag++)
        text_consider(&suggestion, flag->name);
    const char *setting = settings_suggest(name);
    free(name);

    if (suggestion.best)
        return failure_set(failure, "unknown option %.64s; did you mean --%s?", word, suggestion.best);
    if (setting)
        return failure_set(failure, "unknown option %.64s; did you mean --set %s=VALUE?", word, setting);
    return failure_set(failure, "unknown option %.64s; see batond --help", word);
}

static bool take_flag(struct options *options, struct command_line *line, int flag, const char *word,
                      struct failure *failure)
{
    switch (flag) {
    case FLAG_CONFIG:
        if (line->config_file)
            return failure_set(failure, "--config is given twice; batond reads one file");
        line->config_file = optarg;
        return true;
    case FLAG_NODE_ID:
        return parse_count("--node-id", UINT16_MAX, &line->node_id, failure);
    case FLAG_THREAD_CONFIG:
        return add_override(line, "--thread-config", "ThreadConfig");
    case FLAG_PORT:
        return add_override(line, "--port", "Port");
    case FLAG_DATA_DIR:
        return add_override(line, "--data-dir", "DataDir");
    case FLAG_SET:
        return add_override(line, "--set", NULL);
    case FLAG_CHECK:
        return choose_action(options, ACTION_CHECK, failure);
    case FLAG_JSON:
        options->wants_json = true;
        return true;
    case FLAG_CPUS:
        return parse_count("--cpus", CPU_LIST_CPUS_MAX, &line->cpus, failure);
    case FLAG_TOPOLOGY:
        return machine_parse_topology(&line->topology, optarg, failure);
    case FLAG_VERIFY:
        return choose_action(options, ACTION_VERIFY, failure);
    case FLAG_RESTORE:
        options->restore_file = optarg;
        return choose_action(options, ACTION_RESTORE, failure);
    case FLAG_LEAVE_CLUSTER:
        options->leaves_cluster = true;
        return true;
    case ':':
        return failure_set(failure, "%s needs a value; see batond --help", word);
    default:
        return refuse_flag(word, failure);
    }
}

static bool is_flag(const char *word)
{
    for (const struct option *flag = FLAGS; flag->name; flag++) {
        if (strncmp(word, "--", 2) == 0 && strcmp(word + 2, flag->name) == 0)
            return true;
    }
    return false;
}

static bool answer_at_once(struct options *options, int flag)
{
    if (flag == FLAG_HELP)
        help_print(stdout);
    else
        printf("batond %s\n", BATON_VERSION);
    options->action = ACTION_NONE;
    return true;
}

static bool parse_flags(struct options *options, struct command_line *line, int argc, char **argv,
                        struct failure *failure)
{
    for (;;) {
        const char *word = argv[optind];
        int flag = getopt_long_only(argc, argv, "+:c:h", FLAGS, NULL);
        if (flag == -1)
            break;
        if (flag == FLAG_HELP || flag == FLAG_VERSION)
            return answer_at_once(options, flag);
        if (optarg && optarg == argv[optind - 1] && is_flag(optarg))
            flag = ':';
        if (!take_flag(options, line, flag, word, failure))
            return false;
    }
    if (optind < argc)
        return failure_set(
            failure,
            "unexpected argument \"%.64s\"; give a file with -c, a layout with --thread-config (in "
            "quotes, for the shell's sake), and a setting with --set Key=Value",
            argv[optind]);
    const char *machine_flag = line->cpus ? "--cpus" : line->topology.sockets ? "--topology" : NULL;
    if ((options->wants_json || machine_flag) && options->action != ACTION_CHECK)
        return failure_set(failure, "%s works only with --check; add that",
                           machine_flag ? machine_flag : "--json");
    if (line->cpus && line->topology.sockets)
        return failure_set(failure, "--cpus and --topology both describe the machine; give one");
    if (line->node_id && !line->config_file)
        return failure_set(failure, "--node-id picks a section of a config.ini; give one with -c");
    return true;
}

static bool read_settings(struct config *config, const struct command_line *line, struct failure *failure)
{
    if (line->config_file && !config_file_read(config, line->config_file, line->node_id, failure))
        return false;
    for (size_t i = 0; i < line->override_count; i++) {
        const struct override *override = &line->overrides[i];
        bool is_set = override->name
                          ? config_set(config, override->name, override->value, override->origin, failure)
                          : config_assign(config, override->value, override->origin, failure);
        if (!is_set)
            return false;
    }
    return true;
}

static bool build_config(struct options *options, struct failure *failure)
{
    const struct command_line *line = &options->line;
    struct config *config = &options->config;
    struct machine machine;
    machine_detect(&machine);
    if (line->cpus)
        machine_pretend(&machine, line->cpus);
    if (line->topology.sockets)
        machine_pretend_topology(&machine, line->topology);

    config_begin(config, &machine);
    if (!read_settings(config, line, failure))
        return false;
    if (options->leaves_cluster && config->settings.arbiter)
        return failure_set(
            failure,
            "--leave-cluster makes this a node on its own, so it can't have an Arbiter; add --set Arbiter=");
    settings_copy(&options->as_written, &config->settings);
    config->will_not_serve = options->action != ACTION_RUN;
    bool is_offline = options->action == ACTION_VERIFY || options->action == ACTION_RESTORE;
    return config_resolve(config, failure) &&
           (is_offline || credentials_prepare(&options->credentials, config, failure));
}

bool options_parse(struct options *options, int argc, char **argv, struct failure *failure)
{
    *options = (struct options){.action = ACTION_RUN,
                                .line.overrides = memory_need((size_t)argc * sizeof(struct override))};
    bool is_valid = parse_flags(options, &options->line, argc, argv, failure) &&
                    (options->action == ACTION_NONE || build_config(options, failure));
    if (!is_valid)
        options_free(options);
    return is_valid;
}

void options_free(struct options *options)
{
    free(options->line.overrides);
    credentials_free(&options->credentials);
    settings_free(&options->as_written);
    config_free(&options->config);
}

bool options_read_again(const struct options *options, struct config *config, struct failure *failure)
{
    config_begin(config, &options->config.machine);
    return text_file_can_be_read_again(options->line.config_file, failure) &&
           read_settings(config, &options->line, failure);
}
