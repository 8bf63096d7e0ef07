#include "store/hash_index.h"

#include <stdalign.h>

#include "base/require.h"

enum {
    SLOTS = 7,
    LINK_SLOT = SLOTS - 1,
    /* Rows for each bucket. At five, one row in twenty stands in a linked bucket. */
    GROW_ABOVE_LOAD = 5,
    /* From here on, a larger table takes less than the linked buckets that it saves. */
    MUST_GROW_ABOVE_LOAD = 32,
    SHRINK_BELOW_ONE_IN = 2,
    /* Past DataMemory, or a lowered limit would be met by evicting rows in place of empty buckets. */
    SHRINK_IN_NEED_BELOW_LOAD = 2,
    BITS_MAX = 32,
    STEP_BUCKETS = 32,
    CHANGES_FOR_A_STEP = 8,
    PREFETCH_BUCKETS = 4,
    /* From here on, the processor sees for itself that a row is read through. */
    PREFETCH_BYTES_MAX = 1280,
    COMPACT_SLICE_BUCKETS = 16,
    GATHERED_BUCKETS = 64,
    /* Bounds the time of a slice over small rows. */
    BYTES_FOR_A_BUCKET = 512,
};

#define EACH_BYTE(value) (UINT64_C(0x0001010101010101) * (value))

struct hash_bucket {
    alignas(CACHE_LINE_BYTES) _Atomic uint64_t tags;
    _Atomic uintptr_t slots[SLOTS];
};

struct hash_table {
    struct hash_bucket *buckets;
    unsigned bits;
    bool is_reserved; /* for rows that are still to come */
    /* The watermark. Lower positions are in `successor`, whose buckets are cleared only as this reaches
     * them. */
    _Atomic uint64_t moved;
    struct hash_table *successor;
};

/* Every load of a tag, slot, table or watermark pairs with the owner's release of it, so that a query thread
 * sees a row or a bucket only after it was filled. */
#define ACQUIRE(place) atomic_load_explicit(place, memory_order_acquire)
#define RELEASE(place, value) atomic_store_explicit(place, value, memory_order_release)

/* A link is told from a row by its lowest bit, so that one load says what a slot holds. */
static bool is_link(uintptr_t slot)
{
    return slot & 1;
}

static uintptr_t link_to(const void *bucket)
{
    return (uintptr_t)bucket + 1;
}

static struct row *row_in(uintptr_t slot)
{
    return marked_row_address((struct marked_row){slot});
}

static uintptr_t slot_for(const struct row *row, uint16_t mark)
{
    return (uintptr_t)row | (uintptr_t)mark << HASH_MARK_SHIFT;
}

static struct hash_bucket *next_of(const struct hash_bucket *bucket)
{
    uintptr_t slot = ACQUIRE(&bucket->slots[LINK_SLOT]);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a slot holds several kinds of word
    return is_link(slot) ? (struct hash_bucket *)(slot - 1) : NULL;
}

/* The top bit of each byte of the result says whether that slot has the tag. */
static uint64_t slots_tagged(const struct hash_bucket *bucket, uint8_t tag)
{
    uint64_t difference = ACQUIRE(&bucket->tags) ^ EACH_BYTE(tag);
    return ~(((difference & EACH_BYTE(0x7f)) + EACH_BYTE(0x7f)) | difference) & EACH_BYTE(0x80);
}

static uint64_t slots_taken(const struct hash_bucket *bucket)
{
    return slots_tagged(bucket, 0) ^ EACH_BYTE(0x80);
}

static unsigned first_slot(uint64_t slots)
{
    return (unsigned)__builtin_ctzll(slots) / 8;
}

static uint8_t tag_at(const struct hash_bucket *bucket, unsigned slot)
{
    return (uint8_t)(ACQUIRE(&bucket->tags) >> slot * 8);
}

static void set_slot(struct hash_bucket *bucket, unsigned slot, uint8_t tag, uintptr_t content)
{
    uint64_t others = ACQUIRE(&bucket->tags) & ~(UINT64_C(0xff) << slot * 8);
    RELEASE(&bucket->slots[slot], content);
    RELEASE(&bucket->tags, others | (uint64_t)tag << slot * 8);
}

static uint64_t span_of(const struct hash_table *table)
{
    return HASH_INDEX_END >> table->bits;
}

static struct hash_bucket *bucket_at(const struct hash_table *table, uint64_t position)
{
    return &table->buckets[position >> (BITS_MAX - table->bits)];
}

static struct hash_table *table_at(const struct hash_index *index, uint64_t position)
{
    struct hash_table *table = ACQUIRE(&index->table);
    return unlikely(position < ACQUIRE(&table->moved)) ? table->successor : table;
}

static struct hash_bucket *home_of(const struct hash_index *index, uint64_t hash)
{
    return bucket_at(table_at(index, key_hash_position(hash)), key_hash_position(hash));
}

void hash_index_prefetch_bucket(const struct hash_index *index, uint64_t hash)
{
    __builtin_prefetch(home_of(index, hash));
}

static void prefetch_row(uintptr_t slot)
{
    const char *row = (const char *)row_in(slot);
    __builtin_prefetch(row);
    __builtin_prefetch(row + CACHE_LINE_BYTES);
}

/* Waiting here for a linked bucket costs less than missing both it and the row later. */
void hash_index_prefetch_row(const struct hash_index *index, uint64_t hash)
{
    const struct hash_bucket *bucket = home_of(index, hash);
    uint64_t matches;
    while (unlikely(!(matches = slots_tagged(bucket, key_hash_tag(hash)))))
        if (!(bucket = next_of(bucket)))
            return;
    do
        prefetch_row(ACQUIRE(&bucket->slots[first_slot(matches)]));
    while (unlikely(matches &= matches - 1));
}

void hash_index_prefetch_whole_row(const struct hash_index *index, uint64_t hash)
{
    const struct hash_bucket *bucket = home_of(index, hash);
    uint64_t matches = slots_tagged(bucket, key_hash_tag(hash));
    const struct row *row = matches ? row_in(ACQUIRE(&bucket->slots[first_slot(matches)])) : NULL;
    for (size_t at = 0; row && at < MIN(row_size(row), PREFETCH_BYTES_MAX); at += CACHE_LINE_BYTES)
        __builtin_prefetch((const char *)row + at);
}

const struct row *hash_index_guess(const struct hash_index *index, uint64_t hash)
{
    for (const struct hash_bucket *bucket = home_of(index, hash); bucket; bucket = next_of(bucket)) {
        uint64_t matches = slots_tagged(bucket, key_hash_tag(hash));
        if (matches)
            return row_in(ACQUIRE(&bucket->slots[first_slot(matches)]));
    }
    return NULL;
}

struct row *hash_index_find(const struct hash_index *index, uint64_t hash, struct bytes key,
                            struct hash_place *place)
{
    for (struct hash_bucket *bucket = home_of(index, hash); bucket; bucket = next_of(bucket)) {
        for (uint64_t matches = slots_tagged(bucket, key_hash_tag(hash)); matches; matches &= matches - 1) {
            unsigned slot = first_slot(matches);
            uintptr_t content = ACQUIRE(&bucket->slots[slot]);
            struct row *row = row_in(content);
            if (likely(row && !is_link(content) && bytes_equal_inline(row_key(row), key))) {
                *place = (struct hash_place){bucket, slot};
                return row;
            }
        }
    }
    return NULL;
}

static struct hash_place add_to_chain(struct arena *arena, struct hash_bucket *bucket, uint8_t tag,
                                      uintptr_t content)
{
    for (;;) {
        struct hash_bucket *next = next_of(bucket);
        uint64_t free_slots = slots_tagged(bucket, 0);
        if (free_slots && !(next && first_slot(free_slots) == LINK_SLOT)) {
            set_slot(bucket, first_slot(free_slots), tag, content);
            return (struct hash_place){bucket, first_slot(free_slots)};
        }
        if (!next) {
            next = memset(arena_allocate_always(arena, sizeof *next), 0, sizeof *next);
            set_slot(next, 0, tag_at(bucket, LINK_SLOT), ACQUIRE(&bucket->slots[LINK_SLOT]));
            set_slot(bucket, LINK_SLOT, 0, link_to(next));
        }
        bucket = next;
    }
}

/* Frees the linked buckets that hold no row. */
static void trim_chain(struct arena *arena, struct hash_bucket *bucket)
{
    for (struct hash_bucket *next; (next = next_of(bucket));) {
        if (slots_taken(next)) {
            bucket = next;
            continue;
        }
        RELEASE(&bucket->slots[LINK_SLOT], ACQUIRE(&next->slots[LINK_SLOT]));
        arena_retire(arena, next, sizeof *next);
    }
}

static size_t size_of_buckets(unsigned bits)
{
    return sizeof(struct hash_bucket) << bits;
}

static struct hash_table *create_table(struct arena *arena, unsigned bits, struct hash_bucket *buckets)
{
    struct hash_table *table = arena_allocate_always(arena, sizeof *table);
    *table = (struct hash_table){.buckets = buckets, .bits = bits};
    return table;
}

static struct hash_table *create_empty_table(struct arena *arena, unsigned bits)
{
    size_t size = size_of_buckets(bits);
    return create_table(arena, bits, memset(arena_allocate_always(arena, size), 0, size));
}

static void retire_table(struct arena *arena, struct hash_table *table)
{
    arena_retire(arena, table->buckets, size_of_buckets(table->bits));
    arena_retire(arena, table, sizeof *table);
}

static void prefetch_rows_of(const struct hash_bucket *bucket)
{
    for (uint64_t taken = slots_taken(bucket); taken; taken &= taken - 1)
        prefetch_row(ACQUIRE(&bucket->slots[first_slot(taken)]));
    __builtin_prefetch(next_of(bucket));
}

static void prefetch_ahead(const struct hash_index *index, uint64_t position, unsigned buckets)
{
    position += buckets * span_of(table_at(index, position));
    if (position < HASH_INDEX_END)
        prefetch_rows_of(bucket_at(table_at(index, position), position));
}

/* Empties the old chain, so that a reader who still looks there can't find a row that is replaced later. */
static void move_chain(struct hash_index *index, struct hash_bucket *head, struct hash_table *to)
{
    for (struct hash_bucket *bucket = head; bucket; bucket = next_of(bucket)) {
        for (uint64_t taken = slots_taken(bucket); taken; taken &= taken - 1) {
            uintptr_t content = ACQUIRE(&bucket->slots[first_slot(taken)]);
            uint64_t hash = key_hash(index->hasher, row_key(row_in(content)));
            add_to_chain(index->arena, bucket_at(to, key_hash_position(hash)), key_hash_tag(hash), content);
            set_slot(bucket, first_slot(taken), 0, 0);
        }
    }
    trim_chain(index->arena, head);
}

OFF_PATH static void resize_step(struct hash_index *index)
{
    struct hash_table *table = ACQUIRE(&index->table), *successor = table->successor;
    if (!successor)
        return;
    /* Whole buckets of both tables, since a resize only doubles or halves. */
    uint64_t from = ACQUIRE(&table->moved), until = MIN(from + STEP_BUCKETS * span_of(table), HASH_INDEX_END);
    memset(bucket_at(successor, from), 0, (until - from) / span_of(successor) * sizeof(struct hash_bucket));
    for (uint64_t position = from; position < until; position += span_of(table)) {
        prefetch_ahead(index, position, PREFETCH_BUCKETS);
        move_chain(index, bucket_at(table, position), successor);
    }
    RELEASE(&table->moved, until);
    if (until < HASH_INDEX_END)
        return;
    RELEASE(&index->table, successor);
    retire_table(index->arena, table);
}

static void count_rows(struct hash_index *index, int64_t change)
{
    counter_add(&index->count, (uint64_t)change);
    if (index->tally)
        counter_add(index->tally, (uint64_t)change);
}

static bool is_too_sparse(const struct hash_index *index, uint64_t count, uint64_t buckets)
{
    const struct quota *memory = index->arena->data_memory;
    return count < buckets / SHRINK_BELOW_ONE_IN ||
           (count < buckets * SHRINK_IN_NEED_BELOW_LOAD && buckets > 1 && quota_used(memory) > memory->limit);
}

/* With no memory for a larger table, the chains grow longer for a while. A smaller one may pass DataMemory,
 * which a lowered limit would otherwise never get below. */
static void keep_in_shape(struct hash_index *index, bool may_shrink)
{
    struct hash_table *table = ACQUIRE(&index->table);
    uint64_t count = counter_get(&index->count), buckets = UINT64_C(1) << table->bits;
    if (unlikely(table->successor)) {
        if (count % CHANGES_FOR_A_STEP == 0)
            resize_step(index);
        return;
    }
    bool grows = count > buckets * GROW_ABOVE_LOAD && table->bits < BITS_MAX;
    if (likely(!grows && !(may_shrink && is_too_sparse(index, count, buckets))))
        return;
    unsigned bits = grows ? table->bits + 1 : table->bits - 1;
    struct hash_bucket *new_buckets = !grows ? arena_overdraw(index->arena, size_of_buckets(bits))
                                      : unlikely(count > buckets * MUST_GROW_ABOVE_LOAD)
                                          ? arena_allocate_always(index->arena, size_of_buckets(bits))
                                          : arena_allocate(index->arena, size_of_buckets(bits));
    if (new_buckets)
        table->successor = create_table(index->arena, bits, new_buckets);
}

bool hash_index_tidy(struct hash_index *index)
{
    struct hash_table *table = ACQUIRE(&index->table);
    table->is_reserved = false;
    if (!table->successor)
        keep_in_shape(index, true);
    bool is_resizing = table->successor;
    resize_step(index);
    return is_resizing;
}

struct hash_place hash_index_insert(struct hash_index *index, uint64_t hash, struct row *row)
{
    count_rows(index, 1);
    keep_in_shape(index, false);
    return add_to_chain(index->arena, home_of(index, hash), key_hash_tag(hash), slot_for(row, 0));
}

void hash_index_replace(struct hash_place place, struct row *row)
{
    RELEASE(&place.bucket->slots[place.slot], slot_for(row, hash_place_mark(place)));
}

uint16_t hash_place_mark(struct hash_place place)
{
    return marked_row_mark((struct marked_row){ACQUIRE(&place.bucket->slots[place.slot])});
}

void hash_place_set_mark(struct hash_place place, uint16_t mark)
{
    _Atomic uintptr_t *slot = &place.bucket->slots[place.slot];
    RELEASE(slot, slot_for(row_in(ACQUIRE(slot)), mark));
}

void hash_place_offer_mark(struct hash_place place, const struct row *row, uint16_t old_mark, uint16_t mark)
{
    uintptr_t expected = slot_for(row, old_mark);
    atomic_compare_exchange_strong(&place.bucket->slots[place.slot], &expected, slot_for(row, mark));
}

void hash_index_remove(struct hash_index *index, uint64_t hash, struct hash_place place)
{
    set_slot(place.bucket, place.slot, 0, 0);
    trim_chain(index->arena, home_of(index, hash));
    count_rows(index, -1);
    keep_in_shape(index, !ACQUIRE(&index->table)->is_reserved);
}

static bool is_within(const struct hash_index *index, const struct row *row, uint64_t from, uint64_t until)
{
    uint64_t position = key_hash_position(key_hash(index->hasher, row_key(row)));
    return position >= from && position < until;
}

uint64_t hash_index_walk(struct hash_index *index, uint64_t from, uint64_t until, size_t bucket_limit,
                         hash_visitor *visit, void *context)
{
    for (; from < until && bucket_limit > 0; bucket_limit--) {
        const struct hash_table *table = table_at(index, from);
        struct hash_bucket *head = bucket_at(table, from);
        uint64_t start = from & ~(span_of(table) - 1), end = start + span_of(table);
        bool is_whole = start == from && end <= until;
        prefetch_ahead(index, from, PREFETCH_BUCKETS);

        for (struct hash_bucket *bucket = head; bucket; bucket = next_of(bucket)) {
            for (uint64_t taken = slots_taken(bucket); taken; taken &= taken - 1) {
                struct row *row = row_in(ACQUIRE(&bucket->slots[first_slot(taken)]));
                if ((is_whole || is_within(index, row, from, until)) && visit(context, row)) {
                    set_slot(bucket, first_slot(taken), 0, 0);
                    count_rows(index, -1);
                }
            }
        }
        trim_chain(index->arena, head);
        from = MIN(end, until);
    }
    return from;
}

uint64_t hash_index_walk_bytes(struct hash_index *index, uint64_t from, uint64_t until, size_t total_bytes,
                               size_t bytes, hash_visitor *visit, void *context)
{
    uint64_t slices = MAX(MIN(total_bytes / bytes, counter_get(&index->count)), 1);
    until = MIN(from + MAX(HASH_INDEX_END / slices, 1), until);
    return hash_index_walk(index, from, until, MAX(bytes / BYTES_FOR_A_BUCKET, 1), visit, context);
}

/* Without a branch for each slot, since nothing could predict those. */
static size_t gather_bucket(const struct hash_bucket *bucket, struct marked_row *rows)
{
    size_t count = 0;
    uint64_t taken = slots_taken(bucket) >> 7;
#pragma GCC unroll 7
    for (unsigned slot = 0; slot < SLOTS; slot++) {
        rows[count].bits = atomic_load_explicit(&bucket->slots[slot], memory_order_relaxed);
        count += (uint8_t)(taken >> slot * 8);
    }
    return count;
}

size_t hash_index_gather(const struct hash_index *index, uint64_t *position, uint64_t until,
                         struct marked_row rows[static HASH_GATHERED_MAX])
{
    const struct hash_bucket *linked[GATHERED_BUCKETS];
    size_t count = 0, linked_count = 0;
    uint64_t at = *position;
    for (unsigned i = 0;
         i < GATHERED_BUCKETS && at < until && count + linked_count * SLOTS < HASH_GATHERED_MAX * 3 / 4;
         i++) {
        const struct hash_table *table = table_at(index, at);
        const struct hash_bucket *bucket = bucket_at(table, at);
        if ((at & (span_of(table) - 1)) == 0) {
            __builtin_prefetch(bucket_at(table, (at + GATHERED_BUCKETS * span_of(table)) % HASH_INDEX_END));
            count += gather_bucket(bucket, rows + count);
            __builtin_prefetch(linked[linked_count] = next_of(bucket));
            linked_count += linked[linked_count] != NULL;
        }
        at = (at | (span_of(table) - 1)) + 1;
    }
    for (size_t i = 0; i < linked_count; i++)
        for (const struct hash_bucket *bucket = linked[i]; bucket && count + SLOTS <= HASH_GATHERED_MAX;
             bucket = next_of(bucket))
            count += gather_bucket(bucket, rows + count);
    *position = MIN(at, until);
    return count;
}

/* For buckets whose copy has just taken their place. As in move_chain(), a reader who still looks there must
 * not find a row that is replaced later. */
static void retire_copied(struct arena *arena, struct hash_bucket *buckets, size_t count)
{
    for (struct hash_bucket *bucket = buckets; bucket < buckets + count; bucket++)
        for (uint64_t taken = slots_taken(bucket); taken; taken &= taken - 1)
            set_slot(bucket, first_slot(taken), 0, 0);
    arena_retire(arena, buckets, count * sizeof *buckets);
}

static void *copy_if_stranded(struct arena *arena, const void *memory, size_t size)
{
    return arena_is_stranded(memory, size) ? arena_copy(arena, memory, size) : NULL;
}

/* Readers follow `buckets` with a plain load, so new buckets need a new table. */
static void compact_table(struct hash_index *index)
{
    struct arena *arena = index->arena;
    struct hash_table *table = ACQUIRE(&index->table);
    size_t size = size_of_buckets(table->bits);
    if (table->successor ||
        !(arena_is_stranded(table, sizeof *table) || arena_is_stranded(table->buckets, size)))
        return;
    struct hash_table *copy = arena_copy(arena, table, sizeof *table);
    if (!copy)
        return;
    struct hash_bucket *buckets = copy_if_stranded(arena, table->buckets, size);
    if (buckets)
        copy->buckets = buckets;
    RELEASE(&index->table, copy);
    if (buckets)
        retire_copied(arena, table->buckets, (size_t)1 << table->bits);
    arena_retire(arena, table, sizeof *table);
}

static void compact_next_of(struct arena *arena, struct hash_bucket *bucket)
{
    struct hash_bucket *next = next_of(bucket);
    void *copy = next ? copy_if_stranded(arena, next, sizeof *next) : NULL;
    if (!copy)
        return;
    RELEASE(&bucket->slots[LINK_SLOT], link_to(copy));
    retire_copied(arena, next, 1);
}

uint64_t hash_index_compact(struct hash_index *index, uint64_t from, hash_mover *move, void *context)
{
    if (from == 0)
        compact_table(index);
    for (int i = 0; i < COMPACT_SLICE_BUCKETS && from < HASH_INDEX_END; i++) {
        const struct hash_table *table = table_at(index, from);
        prefetch_ahead(index, from, PREFETCH_BUCKETS);
        for (struct hash_bucket *bucket = bucket_at(table, from); bucket; bucket = next_of(bucket)) {
            compact_next_of(index->arena, bucket);
            for (uint64_t taken = slots_taken(bucket); taken; taken &= taken - 1) {
                unsigned slot = first_slot(taken);
                move(context, (struct hash_place){bucket, slot}, row_in(ACQUIRE(&bucket->slots[slot])));
            }
        }
        from = (from | (span_of(table) - 1)) + 1;
    }
    return from;
}

void hash_index_init(struct hash_index *index, struct arena *arena, const struct key_hasher *hasher)
{
    *index = (struct hash_index){.table = create_empty_table(arena, 0), .arena = arena, .hasher = hasher};
}

void hash_index_init_blank(struct hash_index *index)
{
    static const struct hash_bucket bucket;
    static const struct hash_table table = {.buckets = (struct hash_bucket *)&bucket};
    *index = (struct hash_index){.table = (struct hash_table *)&table};
}

static bool forget_row(void *context, struct row *row)
{
    (void)context, (void)row;
    return true;
}

void hash_index_destroy(struct hash_index *index)
{
    if (counter_get(&index->count))
        hash_index_walk(index, 0, HASH_INDEX_END, SIZE_MAX, forget_row, NULL);
    struct hash_table *table = ACQUIRE(&index->table);
    if (table->successor)
        retire_table(index->arena, table->successor);
    retire_table(index->arena, table);
}

void hash_index_hand_over(struct hash_index *index, struct hash_index *taker)
{
    *taker =
        (struct hash_index){.table = ACQUIRE(&index->table), .arena = index->arena, .hasher = index->hasher};
    counter_set(&taker->count, counter_get(&index->count));
    RELEASE(&index->table, create_empty_table(index->arena, 0));
    count_rows(index, -(int64_t)counter_get(&index->count));
}

void hash_index_swap(struct hash_index *one, struct hash_index *other)
{
    struct hash_table *table = ACQUIRE(&one->table);
    RELEASE(&one->table, ACQUIRE(&other->table));
    RELEASE(&other->table, table);
    int64_t difference = (int64_t)(counter_get(&other->count) - counter_get(&one->count));
    count_rows(one, difference);
    count_rows(other, -difference);
}

size_t hash_index_bytes(const struct hash_index *index)
{
    const struct hash_table *table = ACQUIRE(&index->table);
    return size_of_buckets(table->bits) + (table->successor ? size_of_buckets(table->successor->bits) : 0);
}

void hash_index_reserve(struct hash_index *index, size_t row_count)
{
    require(counter_get(&index->count) == 0);
    unsigned bits = 0;
    while (bits < BITS_MAX && row_count > (size_t)GROW_ABOVE_LOAD << bits)
        bits++;
    hash_index_destroy(index);
    RELEASE(&index->table, create_empty_table(index->arena, bits));
    ACQUIRE(&index->table)->is_reserved = true;
}
