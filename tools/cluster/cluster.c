/* baton cluster: shows a cluster's node groups, and changes them. */
#include "cluster/order.h"
#include "cluster/plan.h"
#include "cluster/rebalance.h"
#include "cluster/status.h"
#include "common/print.h"
#include "subcommands.h"

enum action { STATUS, SWITCHOVER, REMOVE, PROMOTE, REBALANCE };

static const char *const ACTIONS[] = {[STATUS] = "status",
                                      [SWITCHOVER] = "switchover",
                                      [REMOVE] = "remove",
                                      [PROMOTE] = "promote",
                                      [REBALANCE] = "rebalance"};

struct call {
    enum action action;
    const char *address;    /* may be NULL */
    int64_t group, drained; /* or NO_SUCH_GROUP */
    bool is_forced, is_dry_run;
};

/* NULL if it is sound. */
static const char *fault_of(const struct call *call, const struct target *target)
{
    if (call->is_forced && call->action != PROMOTE && call->action != REBALANCE)
        return "--force is only for promote and rebalance";
    if (call->action != REBALANCE && (call->is_dry_run || call->drained != NO_SUCH_GROUP))
        return "--drain and --dry-run are only for rebalance";
    if (call->action != REMOVE && call->group != NO_SUCH_GROUP)
        return "--group is only for remove";
    if (call->action == REMOVE && (call->address != NULL) == (call->group != NO_SUCH_GROUP))
        return "remove takes either a node's ADDRESS or --group GROUP";
    if (call->action == PROMOTE && *target->host != '/' && strchr(target->host, ','))
        return "promote acts on the node that it asks, so give --host just that one";
    return NULL;
}

static enum baton_wire_cluster_verb verb_of(const struct call *call)
{
    switch (call->action) {
    case SWITCHOVER:
        return BATON_WIRE_CLUSTER_SWITCHOVER;
    case REMOVE:
        return call->address ? BATON_WIRE_CLUSTER_REMOVE : BATON_WIRE_CLUSTER_FORGET;
    case PROMOTE:
        return call->is_forced ? BATON_WIRE_CLUSTER_PROMOTE_BY_FORCE : BATON_WIRE_CLUSTER_PROMOTE;
    default:
        return BATON_WIRE_CLUSTER_STATUS;
    }
}

static int order_and_print(const struct contacts *contacts, const struct call *call)
{
    struct report_text group = {""};
    report_append(&group, "%d", (int)call->group);
    json_t *status = NULL;
    int exit_status = order_carry_out(contacts, verb_of(call),
                                      call->group == NO_SUCH_GROUP ? call->address : group.text, &status);
    if (exit_status == EXIT_OK && json_is_string(json_object_get(status, "notice")))
        cli_notice("notice: %s", report_string(status, "notice").text);
    if (exit_status == EXIT_OK && contacts->target.json)
        print_json(json_incref(status));
    else if (exit_status == EXIT_OK)
        status_print(status);
    json_decref(status);
    return exit_status;
}

static int run(struct contacts *contacts, const struct call *call)
{
    struct failure failure;
    if (!target_read_password(&contacts->target, &contacts->password, &failure))
        return cli_fail(EXIT_WRONG_CALL, "%s", failure.message);
    struct rebalance_options options = {(unsigned)call->drained, call->is_dry_run, call->is_forced};
    int exit_status =
        call->action == REBALANCE ? rebalance_run(contacts, options) : order_and_print(contacts, call);
    contacts_close(contacts);
    return exit_status;
}

int cluster_main(int argc, char **argv)
{
    struct contacts contacts = {.target = TARGET_OF_OPERATOR};
    struct call call = {.group = NO_SUCH_GROUP, .drained = NO_SUCH_GROUP};
    const struct flag flags[] = {
        {"drain", "GROUP", "for rebalance: move all of that group's slots to the others",
         .integer = &call.drained, .max = GROUP_COUNT_MAX - 1},
        {"dry-run", NULL, "for rebalance: print the plan, and change nothing", .given = &call.is_dry_run},
        {"group", "GROUP", "for remove: a group that has no slots left, and has stopped",
         .integer = &call.group, .max = GROUP_COUNT_MAX - 1},
        {"force", NULL, "for promote and rebalance: go on even though data may be lost",
         .given = &call.is_forced},
        TARGET_FLAGS(&contacts.target),
        {0},
    };
    const struct usage usage = {
        .command = "cluster",
        .synopsis = "status | switchover [ADDRESS] | remove ADDRESS | promote | rebalance",
        .description =
            "Shows and changes node groups. The nodes of a group hold the same data: one is the primary,\n"
            "which takes the writes, and the others are its backups. In a sharded cluster, each key belongs\n"
            "to one of 16384 slots, and each slot to one group. Typed tables all stay in the first group.\n"
            "Ask any node of any group. An ADDRESS is HOST:PORT, as `status` shows it, and a GROUP is the\n"
            "number in a node's setting NodeGroup.\n\n"
            "  status      shows each group's nodes and slots. A backup is `in sync` if it has every\n"
            "              acknowledged write, and so can take over. Otherwise it is `joining` while it\n"
            "              catches up, or `absent`. A group's term rises whenever a primary takes over.\n"
            "  switchover  makes a backup the primary, with a short pause and no loss. Without an ADDRESS,\n"
            "              it picks a backup in the group of the node that you ask.\n"
            "  remove      forgets a node that has stopped for good, or with --group a whole group.\n"
            "  promote     makes the node that you ask the primary. If that could lose writes, it says\n"
            "              which, and goes on only with --force. Stop the old primary before you force it.\n"
            "  rebalance   moves slots, while they are in use, until all groups have equal shares. It is\n"
            "              safe to interrupt: a move that has begun ends by itself, and the next run does\n"
            "              the rest. It gives up if nothing has got further for twice --timeout.\n",
        .examples = "baton cluster status\n"
                    "baton cluster switchover 127.0.0.1:7187\n"
                    "baton cluster remove 127.0.0.1:7188\n"
                    "baton cluster promote --port 7187 --force\n"
                    "baton cluster rebalance --dry-run\n"
                    "baton cluster rebalance\n"
                    "baton cluster rebalance --drain 1\n"
                    "baton cluster remove --group 1\n",
        .flags = flags,
        .arguments_min = 1,
        .arguments_max = 2,
    };
    struct words arguments = cli_parse(&usage, argc, argv);
    call.action = cli_choose("action", arguments.items[0], ACTIONS, COUNT_OF(ACTIONS));
    cli_expect_arguments(&usage, arguments, 1, 1 + (call.action == REMOVE || call.action == SWITCHOVER));
    call.address = arguments.count > 1 ? arguments.items[1] : NULL;
    const char *fault = fault_of(&call, &contacts.target);
    return fault ? cli_fail(EXIT_WRONG_CALL, "%s", fault) : run(&contacts, &call);
}
