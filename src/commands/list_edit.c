#include "commands/list_edit.h"

#include "base/progress.h"
#include "commands/deadlines.h"

/* Chunks' numbers lie between these two. A list starts in the middle, and grows outward in steps. */
#define NUMBER_FLOOR UINT64_C(0)
#define NUMBER_CEILING (UINT64_MAX - 1)
#define NUMBER_STEP (UINT64_C(1) << 32)

enum {
    CHUNK_RECORD_BYTES = RECORD_HEADER_BYTES + RECORD_NUMBER_BYTES + sizeof(uint64_t) + sizeof(uint32_t),
    CHUNK_OVERHEAD_BYTES = 128, /* generously, with its share of the tree */
};

static void apply(struct access *access, struct change change)
{
    change.kind = ROW_LIST;
    int status = access_change(access, &change);
    require(status == BATON_OK);
}

static void change_chunk(struct access *access, enum list_change type, uint64_t number, uint64_t version,
                         struct bytes value)
{
    struct bytes part = bytes_of(&version, type == LIST_DELETE_CHUNK ? 0 : sizeof version);
    apply(access,
          (struct change){.type = (enum change_type)type, .number = number, .part = part, .value = value});
    progress_show();
}

static void delete_chunk(struct access *access, uint64_t number)
{
    change_chunk(access, LIST_DELETE_CHUNK, number, 0, bytes_of(NULL, 0));
}

static bool is_large(const struct access *access)
{
    return access->row && access->row->is_large;
}

/* Two neighbouring chunks that are cut from one run hold more than a full one. */
static size_t chunk_count_max(size_t bytes)
{
    return 2 * bytes / LIST_CHUNK_BYTES + 2;
}

/* Claims redo and memory for a change that writes `written_bytes` of runs and deletes that many chunks.
 * `added_bytes` of them are new elements, whose redo recv has claimed. After BATON_OK, access_end_changes()
 * must follow. */
static int begin(struct access *access, size_t written_bytes, size_t added_bytes, size_t deleted_chunks)
{
    size_t chunks = chunk_count_max(written_bytes);
    size_t redo_bytes =
        access->key.length + written_bytes - added_bytes + (chunks + deleted_chunks) * CHUNK_RECORD_BYTES;
    int status = access_claim(access, (struct growth){.redo_bytes = redo_bytes});
    return status == BATON_OK
               ? access_begin_changes(access, added_bytes ? added_bytes + CHUNK_OVERHEAD_BYTES : 0)
               : status;
}

/* Takes one element at least. */
static struct bytes cut_chunk(struct bytes *run, enum list_end end, size_t bytes_max)
{
    struct bytes chunk = element_run_cut_bytes(run, end, bytes_max);
    return chunk.length ? chunk : element_run_cut(run, end, 1);
}

/* Puts the run's chunks at numbers that go on from `number`, towards that end. */
static void put_chunks(struct access *access, struct bytes run, enum list_end towards, uint64_t number,
                       uint64_t step, size_t chunk_bytes)
{
    while (run.length > 0) {
        number += towards == LIST_HEAD_END ? -step : step;
        change_chunk(access, LIST_PUT_CHUNK, number, 0,
                     cut_chunk(&run, towards == LIST_HEAD_END ? LIST_TAIL_END : LIST_HEAD_END, chunk_bytes));
    }
}

/* For a list that has a chunk, and numbers to spare at that end. */
static void push_chunks(struct access *access, enum list_end end, struct list_chunk outer, struct bytes run)
{
    enum list_end inner_end = end == LIST_HEAD_END ? LIST_TAIL_END : LIST_HEAD_END;
    struct bytes added =
        element_run_cut_bytes(&run, inner_end, LIST_CHUNK_BYTES - MIN(outer.run.length, LIST_CHUNK_BYTES));
    if (added.length)
        change_chunk(access, end == LIST_HEAD_END ? LIST_PUSH_HEAD : LIST_PUSH_TAIL, outer.number,
                     outer.version + 1, added);
    put_chunks(access, run, end, outer.number, NUMBER_STEP, LIST_CHUNK_BYTES);
}

static struct list_chunk outer_chunk(const struct access *access, enum list_end end)
{
    struct rank_cursor cursor;
    list_seek_end(&cursor, access->row, end);
    return list_chunk_at(&cursor);
}

/* `value` has a byte of room for the count, and then the run. */
static void put_small(struct access *access, uint8_t *value, size_t run_length, size_t count)
{
    value[0] = (uint8_t)count;
    apply(access, (struct change){.type = count ? CHANGE_PUT : CHANGE_DELETE,
                                  .deadline_ms = deadlines_present(access),
                                  .value = bytes_of(value, 1 + run_length)});
}

/* Writes the whole list anew: the first `head_bytes` of the old small list, then `run`, then its last
 * `tail_bytes`. The result is a large list if it is too long for a small one. */
static void put_whole(struct access *access, size_t head_bytes, struct bytes run, size_t tail_bytes)
{
    struct bytes old_run = is_large(access) ? bytes_of_string("") : list_small_run(access->row);
    size_t length = head_bytes + run.length + tail_bytes;
    bool stays_small = length <= LIST_SMALL_RUN_BYTES_MAX;
    uint8_t value[1 + LIST_SMALL_RUN_BYTES_MAX], *head = value + 1;
    uint8_t *tail = bytes_copy(head, bytes_of(old_run.data, head_bytes));
    if (stays_small)
        tail = bytes_copy(tail, run);
    bytes_copy(tail, bytes_of(old_run.data + old_run.length - tail_bytes, tail_bytes));
    if (stays_small) {
        struct bytes replaced = bytes_of(old_run.data + head_bytes, old_run.length - head_bytes - tail_bytes);
        size_t kept_count = old_run.length ? list_count(access->row) - element_run_count(replaced) : 0;
        put_small(access, value, length, kept_count + element_run_count(run));
        return;
    }
    apply(access, (struct change){CHANGE_PUT, .is_large = true, .deadline_ms = deadlines_present(access)});
    put_chunks(access, run, LIST_TAIL_END, NUMBER_CEILING / 2, NUMBER_STEP, LIST_CHUNK_BYTES);
    push_chunks(access, LIST_HEAD_END, outer_chunk(access, LIST_HEAD_END), bytes_of(head, head_bytes));
    push_chunks(access, LIST_TAIL_END, outer_chunk(access, LIST_TAIL_END), bytes_of(tail, tail_bytes));
}

static int claim_and_put_whole(struct access *access, size_t head_bytes, struct bytes run, size_t tail_bytes)
{
    int status = begin(access, head_bytes + run.length + tail_bytes, run.length, 2);
    if (status == BATON_OK) {
        put_whole(access, head_bytes, run, tail_bytes);
        access_end_changes(access);
    }
    return status;
}

/* Neighbouring chunks that are written anew, and the numbers of the two beside them. */
struct window {
    struct rank_cursor first, last;
    size_t chunks, bytes;
    uint64_t floor, ceiling;
};

/* Takes in up to that many more chunks on each side. */
static void widen(struct window *window, size_t count)
{
    struct rank_cursor before = window->first, after = window->last;
    bool has_before = rank_cursor_previous(&before), has_after = rank_cursor_next(&after);
    for (size_t i = 0; i < count; i++, progress_show()) {
        window->chunks += (size_t)has_before + has_after;
        if (has_before) {
            window->bytes += list_chunk_at(&before).run.length;
            window->first = before;
            has_before = rank_cursor_previous(&before);
        }
        if (has_after) {
            window->bytes += list_chunk_at(&after).run.length;
            window->last = after;
            has_after = rank_cursor_next(&after);
        }
    }
    window->floor = has_before ? list_chunk_at(&before).number : NUMBER_FLOOR;
    window->ceiling = has_after ? list_chunk_at(&after).number : NUMBER_CEILING;
}

/* The chunks are half full, so that the next insertion needs no new one. */
static uint64_t step_within(const struct window *window)
{
    return (window->ceiling - window->floor) / (chunk_count_max(2 * window->bytes) + 1);
}

/* Where the numbers have run out, the neighbours get new ones too. The more of those there are, the wider
 * their gaps must be, so that this stays rare. */
static struct window find_window(const struct rank_cursor *cursor, size_t bytes)
{
    struct window window = {*cursor, *cursor, .chunks = 1, .bytes = bytes};
    widen(&window, 0);
    while (step_within(&window) < window.chunks)
        widen(&window, window.chunks);
    return window;
}

static void replace_window(struct access *access, const struct window *window, struct bytes run)
{
    struct rank_cursor cursor;
    while (rank_cursor_seek(&cursor, list_chunks(access->row), window->floor + 1, bytes_of(NULL, 0)) &&
           list_chunk_at(&cursor).number < window->ceiling)
        delete_chunk(access, list_chunk_at(&cursor).number);
    uint64_t step = MIN(step_within(window), NUMBER_STEP),
             span = step * (chunk_count_max(2 * run.length) + 1);
    put_chunks(access, run, LIST_TAIL_END, window->floor + (window->ceiling - window->floor - span) / 2, step,
               LIST_CHUNK_BYTES / 2);
}

/* Writes the cursor's chunk anew: its first `head_bytes`, then `run`, then its last `tail_bytes`. If that is
 * too long for one chunk, it is cut into several, which need numbers between its neighbours'. */
static int rewrite_chunk(struct access *access, const struct rank_cursor *cursor, size_t head_bytes,
                         struct bytes run, size_t tail_bytes)
{
    struct list_chunk edited = list_chunk_at(cursor);
    size_t length = head_bytes + run.length + tail_bytes;
    bool keeps_number = length <= LIST_CHUNK_BYTES;
    struct window window = keeps_number ? (struct window){*cursor, *cursor, .chunks = 1, .bytes = length}
                                        : find_window(cursor, length);
    struct buffer runs = {0};
    buffer_reserve(&runs, window.bytes);
    struct rank_cursor each = window.first;
    for (size_t i = 0; i < window.chunks; i++, rank_cursor_next(&each)) {
        struct list_chunk chunk = list_chunk_at(&each);
        buffer_append(&runs,
                      chunk.number == edited.number ? bytes_of(chunk.run.data, head_bytes) : chunk.run);
        if (chunk.number == edited.number) {
            buffer_append(&runs, run);
            buffer_append(&runs, bytes_of(chunk.run.data + chunk.run.length - tail_bytes, tail_bytes));
        }
    }
    int status = runs.failed
                     ? BATON_DATA_MEMORY_FULL
                     : begin(access, runs.length, run.length, window.chunks + chunk_count_max(runs.length));
    if (status == BATON_OK) {
        if (keeps_number)
            change_chunk(access, LIST_PUT_CHUNK, edited.number, 0, buffer_bytes(&runs));
        else
            replace_window(access, &window, buffer_bytes(&runs));
        access_end_changes(access);
    }
    buffer_free(&runs);
    return status;
}

int list_edit_push(struct access *access, enum list_end end, struct bytes run)
{
    struct rank_cursor cursor;
    bool has_chunks = is_large(access) && list_seek_end(&cursor, access->row, end);
    struct list_chunk outer = has_chunks ? list_chunk_at(&cursor) : (struct list_chunk){0};
    size_t kept_bytes = is_large(access) ? outer.run.length : list_small_run(access->row).length;
    size_t head_bytes = end == LIST_HEAD_END ? 0 : kept_bytes, tail_bytes = kept_bytes - head_bytes;
    if (!has_chunks)
        return claim_and_put_whole(access, head_bytes, run, tail_bytes);
    uint64_t spare_numbers =
        end == LIST_HEAD_END ? outer.number - NUMBER_FLOOR : NUMBER_CEILING - outer.number;
    if (unlikely(spare_numbers / NUMBER_STEP <= chunk_count_max(run.length)))
        return rewrite_chunk(access, &cursor, head_bytes, run, tail_bytes);

    int status = begin(access, run.length, run.length, 0);
    if (status == BATON_OK) {
        push_chunks(access, end, outer, run);
        access_end_changes(access);
    }
    return status;
}

int list_edit_claim_drop(struct access *access, size_t count)
{
    size_t chunks = is_large(access) ? MIN(count, list_chunks(access->row)->count + 1) : 1;
    size_t whole_bytes = is_large(access) ? 0 : 2 * (access->key.length + LIST_SMALL_RUN_BYTES_MAX);
    return access_claim(access, (struct growth){.redo_bytes = access->key.length + whole_bytes +
                                                              (chunks + 1) * CHUNK_RECORD_BYTES});
}

static void drop_from_chunks(struct access *access, enum list_end end, size_t count)
{
    while (count > 0) {
        struct list_chunk outer = outer_chunk(access, end);
        uint32_t dropped = (uint32_t)MIN(count, outer.count);
        if (dropped == outer.count)
            delete_chunk(access, outer.number);
        else
            change_chunk(access, end == LIST_HEAD_END ? LIST_DROP_HEAD : LIST_DROP_TAIL, outer.number,
                         outer.version + 1, bytes_of(&dropped, sizeof dropped));
        count -= dropped;
    }
}

/* Query threads may be reading a small list, so that takes a single change. */
void list_edit_keep(struct access *access, size_t from, size_t until)
{
    size_t count = list_count(access->row);
    access_begin_changes(access, 0);
    if (from == until) {
        apply(access, (struct change){.type = CHANGE_DELETE});
    } else if (is_large(access)) {
        drop_from_chunks(access, LIST_HEAD_END, from);
        drop_from_chunks(access, LIST_TAIL_END, count - until);
    } else if (until - from < count) {
        struct bytes kept = list_small_run(access->row);
        element_run_cut(&kept, LIST_HEAD_END, from);
        element_run_cut(&kept, LIST_TAIL_END, count - until);
        uint8_t value[1 + LIST_SMALL_RUN_BYTES_MAX];
        bytes_copy(value + 1, kept);
        put_small(access, value, kept.length, until - from);
    }
    access_end_changes(access);
}

void list_edit_drop(struct access *access, enum list_end end, size_t count)
{
    size_t old_count = list_count(access->row), from = end == LIST_HEAD_END ? count : 0;
    list_edit_keep(access, from, from + old_count - count);
}

int list_edit_place(struct access *access, size_t index, enum list_placing placing, struct bytes element)
{
    struct rank_cursor cursor;
    uint64_t offset = index;
    if (is_large(access))
        rank_cursor_seek_rank(&cursor, list_chunks(access->row), index, &offset);
    struct bytes tail = is_large(access) ? list_chunk_at(&cursor).run : list_small_run(access->row);
    struct bytes head = element_run_cut(&tail, LIST_HEAD_END, offset + (placing == LIST_AFTER));
    element_run_cut(&tail, LIST_HEAD_END, placing == LIST_INSTEAD);

    struct buffer run = {0};
    int status = BATON_DATA_MEMORY_FULL;
    if (element_run_append(&run, element))
        status = is_large(access)
                     ? rewrite_chunk(access, &cursor, head.length, buffer_bytes(&run), tail.length)
                     : claim_and_put_whole(access, head.length, buffer_bytes(&run), tail.length);
    buffer_free(&run);
    return status;
}

struct removal {
    struct bytes element;
    enum list_end from;
    size_t left;          /* of the count */
    size_t chunks, bytes; /* that it has touched so far */
};

/* Returns what stays, in `room`; or the run itself, if nothing goes. A run that is larger than `room` has
 * only one element. */
static struct bytes filter_run(struct removal *removal, struct bytes run,
                               uint8_t room[static LIST_CHUNK_BYTES])
{
    size_t left_before = removal->left, length = 0;
    bool is_forward = removal->from == LIST_HEAD_END;
    for (struct bytes rest = run; rest.length > 0;) {
        struct bytes framed = element_run_cut(&rest, removal->from, 1), copy = framed;
        uint8_t digits[RESP_NUMBER_BYTES_MAX];
        if (removal->left > 0 &&
            bytes_equal(stored_element_text(element_run_take(&copy, LIST_HEAD_END), digits),
                        removal->element)) {
            removal->left--;
        } else if (run.length <= LIST_CHUNK_BYTES) {
            length += framed.length;
            bytes_copy(is_forward ? room + length - framed.length : room + LIST_CHUNK_BYTES - length, framed);
        }
    }
    if (removal->left == left_before)
        return run;
    removal->chunks++;
    removal->bytes += length;
    return bytes_of(is_forward ? room : room + LIST_CHUNK_BYTES - length, length);
}

/* With `applies`, it changes the chunks; else it only counts. */
static void filter_chunks(struct access *access, struct removal *removal, bool applies)
{
    bool is_forward = removal->from == LIST_HEAD_END;
    struct rank_cursor cursor;
    for (bool has_one = list_seek_end(&cursor, access->row, removal->from); has_one && removal->left > 0;
         progress_show()) {
        uint8_t room[LIST_CHUNK_BYTES];
        struct list_chunk chunk = list_chunk_at(&cursor);
        struct bytes kept = filter_run(removal, chunk.run, room);
        if (!applies || kept.length == chunk.run.length) {
            has_one = is_forward ? rank_cursor_next(&cursor) : rank_cursor_previous(&cursor);
            continue;
        }
        change_chunk(access, kept.length ? LIST_PUT_CHUNK : LIST_DELETE_CHUNK, chunk.number, 0, kept);
        has_one =
            rank_cursor_seek(&cursor, list_chunks(access->row), chunk.number + is_forward, bytes_of(NULL, 0));
        has_one = is_forward ? has_one : rank_cursor_previous(&cursor);
    }
}

int list_edit_remove(struct access *access, struct bytes element, enum list_end from, size_t *count)
{
    uint8_t room[LIST_CHUNK_BYTES];
    struct removal removal = {element, from, .left = *count};
    struct bytes kept = {0};
    if (is_large(access))
        filter_chunks(access, &removal, false);
    else
        kept = filter_run(&removal, list_small_run(access->row), room);
    *count -= removal.left;
    int status = *count ? begin(access, removal.bytes, 0, removal.chunks) : BATON_OK;
    if (*count == 0 || status != BATON_OK)
        return status;
    if (is_large(access) && *count < list_count(access->row))
        filter_chunks(access, &(struct removal){element, from, .left = *count}, true);
    else
        put_whole(access, 0, kept, 0);
    access_end_changes(access);
    return BATON_OK;
}
