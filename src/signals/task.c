#include "signals/task.h"

#include "base/memory.h"

/* Smaller ones go uncharged, which spares two atomic operations: the credits bound them. */
#define CHARGED_BYTES_MIN (2 * KIB)

struct task *task_create(struct pipeline *pipeline, struct task_size counts, uint8_t **arguments)
{
    size_t size = sizeof(struct task) + counts.commands * sizeof(struct listed_command) +
                  counts.keys * sizeof(struct listed_key) + counts.watches * sizeof(struct watch *) +
                  counts.argument_bytes;
    size_t charged_bytes = size >= CHARGED_BYTES_MIN ? size : 0;
    if (charged_bytes && !quota_take(&pipeline->buffers.input, charged_bytes))
        return NULL;
    struct task *task = memory_try(size);
    if (!task) {
        quota_give(&pipeline->buffers.input, charged_bytes);
        return NULL;
    }
    *task = (struct task){.charged_bytes = charged_bytes, .size = size, .selected_database = -1};
    task->list.commands = (struct listed_command *)(task + 1);
    task->list.keys = (struct listed_key *)(task->list.commands + counts.commands);
    task->list.watches = (struct watch **)(task->list.keys + counts.keys);
    *arguments = (uint8_t *)(task->list.watches + counts.watches);
    return task;
}

bool task_charge(struct task *task, struct pipeline *pipeline, size_t bytes)
{
    task->size += bytes;
    if (task->size < CHARGED_BYTES_MIN)
        return true;
    if (!quota_take(&pipeline->buffers.input, task->size - task->charged_bytes))
        return false;
    task->charged_bytes = task->size;
    return true;
}

void task_give_up_claim(struct task *task, struct keyspace *keyspace)
{
    if (keyspace->redo)
        redo_take_claim(keyspace->redo, task->redo_claim);
    task->redo_claim = 0;
}

void task_destroy(struct task *task, struct pipeline *pipeline, struct keyspace *keyspace)
{
    command_list_end(&task->list, keyspace);
    task_give_up_claim(task, keyspace);
    if (unlikely(task->charged_bytes))
        quota_give(&pipeline->buffers.input, task->charged_bytes);
    free(task);
}

unsigned task_find_owners(const struct task *task, const struct pipeline *pipeline,
                          uint16_t owners[static LAYOUT_THREADS_OF_A_TYPE_MAX])
{
    unsigned ldm_count = pipeline->shape->counts[BLOCK_LDM], count = 0;
    bool is_owner[LAYOUT_THREADS_OF_A_TYPE_MAX];
    memset(is_owner, (task->list.traits & COMMAND_ON_ALL_PARTITIONS) != 0, ldm_count);
    is_owner[0] |= task->list.key_count == 0;
    for (uint32_t i = 0; i < task->list.key_count; i++)
        is_owner[pipeline_owner(pipeline, task->list.keys[i].name.hash)->index] = true;
    for (unsigned i = 0; i < ldm_count; i++)
        if (is_owner[i])
            owners[count++] = (uint16_t)i;
    return count;
}

struct block *task_sole_owner(const struct task *task, const struct pipeline *pipeline)
{
    const struct shape *shape = pipeline->shape;
    const struct command_list *list = &task->list;
    if (shape->counts[BLOCK_LDM] > 1 && (list->traits & COMMAND_ON_ALL_PARTITIONS))
        return NULL;
    if (shape->counts[BLOCK_LDM] == 1 || list->key_count == 0)
        return shape->blocks[BLOCK_LDM][0];
    struct block *owner = pipeline_owner(pipeline, list->keys[0].name.hash);
    for (uint32_t i = 1; i < list->key_count; i++)
        if (pipeline_owner(pipeline, list->keys[i].name.hash) != owner)
            return NULL;
    return owner;
}
