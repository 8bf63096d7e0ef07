#include "blocks/durable/keeper.h"

#include <stdlib.h>

#include "base/memory.h"
#include "blocks/durable/durable.h"
#include "blocks/durable/loader.h"

struct keeper *keeper_create(struct pipeline *pipeline, struct block *ldm)
{
    if (!pipeline->durable)
        return NULL;
    struct keeper *keeper = memory_need_aligned(sizeof *keeper);
    redo_init(&keeper->redo, pipeline->durable, ldm);
    copier_init(&keeper->copier, pipeline->durable, ldm);
    return keeper;
}

void keeper_destroy(struct keeper *keeper)
{
    if (!keeper)
        return;
    redo_destroy(&keeper->redo);
    copier_destroy(&keeper->copier);
    free(keeper);
}

static void load(const struct durable *durable, struct block *ldm, const struct durable_signal *signal)
{
    bool is_loaded = loader_load(durable->pipeline, ldm, signal->catalog, buffer_bytes(&signal->job->bytes));
    durable_signal_post(
        ldm, durable->main,
        (struct durable_signal){.kind = SIGNAL_ROWS_LOADED, .job = signal->job, .is_malformed = !is_loaded});
    worker_check_quota(ldm->worker);
}

void keeper_execute(struct keeper *keeper, const struct signal *any)
{
    require(keeper);
    const struct durable_signal *signal = durable_signal_of(any);
    const struct durable *durable = keeper->redo.durable;
    switch (signal->kind) {
    case SIGNAL_SEAL:
        redo_seal(&keeper->redo, signal->epoch);
        break;
    case SIGNAL_COPY_ROWS:
        copier_take_job(&keeper->copier, signal->job);
        break;
    case SIGNAL_LOAD_BEGIN:
        loader_begin(durable->pipeline, keeper->redo.ldm, signal->catalog, signal->checkpoint_catalog);
        break;
    case SIGNAL_LOAD_ROWS:
        load(durable, keeper->redo.ldm, signal);
        break;
    default:
        fail_fast("an ldm was sent %s", signal_name(signal->kind));
    }
}
