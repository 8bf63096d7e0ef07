/* An ldm's side of redo: it seals its own records, and applies those of a recovery, a primary or a move of
 * slots. On its thread, and only with durability. */
#pragma once

#include "blocks/ldm/ldm.h"
#include "signals/durable_signal.h"
#include "signals/move_job.h"

/* After each turn: accounts for the new records, and tells the log block if their epoch must end. */
void logging_report(struct ldm *ldm);
/* The ticket that ends the epoch. */
void logging_seal(struct ldm *ldm, const struct durable_signal *signal);
/* For an ldm that is about to be destroyed: its records become a leading part of the open epoch. */
void logging_hand_over(struct ldm *ldm);

void logging_begin_loading(struct ldm *ldm, const struct durable_signal *signal);
/* False if the turn has ended first: then the signal must be offered again. */
bool logging_load(struct ldm *ldm, const struct durable_signal *signal);

/* The ticket that brings a backup node its next epochs. It applies them all in one call, so that no read sees
 * a part of one. */
void logging_apply(struct ldm *ldm, const struct durable_signal *signal);
/* Applies and logs its share of the keys that another group has sent. */
void logging_take_keys(struct ldm *ldm, struct slot_intake *job);
/* For the supervisor, when a backup node becomes the primary. */
void logging_take_over(struct ldm *ldm);
