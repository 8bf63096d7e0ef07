/* Reads what a node says of its cluster, and prints it. Any thread. */
#pragma once

#include "base/failure.h"
#include "base/slots.h"
#include "common/report.h"

/* Whether the object's member of that name is that text. */
bool status_says(const json_t *object, const char *name, const char *text);

const json_t *status_node(const json_t *status);
const json_t *status_groups(const json_t *status);
bool status_is_sharded(const json_t *status);

/* These give NULL if there is none. */
const json_t *status_group(const json_t *status, unsigned number);
const json_t *status_own_group(const json_t *status);
const json_t *status_group_with_member(const json_t *status, const char *address);
/* The move that the node is sending now. */
const json_t *status_running_move(const json_t *status);

/* Of a group, or of the node. */
unsigned status_number_of(const json_t *group);
struct slot_set status_slots(const json_t *object, const char *name);
/* Whether the node that answered has a link with that group's primary, or is it. */
bool status_hears_primary(const json_t *group);
bool status_has_tables(const json_t *group);
bool status_is_of_backup(const json_t *status);

/* "101 slots (0-99,150)", or "no slots". */
struct report_text status_describe_slots(const struct slot_set *slots);
/* The same for all that a group has, with ", and the tables". */
struct report_text status_describe_share(const struct slot_set *slots, bool has_tables);
void status_describe_running_move(const json_t *status, struct failure *words);
void status_print(const json_t *status);
