/* The functions that the command tables name, by the file that has them. */
#pragma once

#include "commands/blocking.h"

command_function strings_get, strings_mget, strings_strlen, strings_set, strings_setex, strings_setnx,
    strings_msetnx, strings_getset, strings_getex, strings_getdel, strings_append, strings_increment,
    strings_increment_float, strings_setrange, strings_getrange;
command_function keys_exists, keys_del, keys_type, keys_memory_usage;
command_function key_moves_rename, key_moves_move, key_moves_copy;
command_function fields_count, fields_exists, fields_delete, fields_list, fields_scan, fields_random;
command_function hashes_hget, hashes_hmget, hashes_hstrlen, hashes_hset, hashes_hsetnx, hashes_hincrby,
    hashes_hincrbyfloat;
command_function sets_sadd, sets_smismember, sets_smove, sets_spop;
command_function combinations_run;
command_function sorted_sets_add, sorted_sets_score, sorted_sets_scores, sorted_sets_rank;
command_function sorted_ranges_read, sorted_ranges_remove, sorted_ranges_store;
command_function sorted_pops_pop, sorted_pops_wait, sorted_pops_multi;
extern const struct blocking SORTED_POP_BLOCKING, SORTED_MULTI_POP_BLOCKING;
command_function deadlines_expire, deadlines_persist, deadlines_ttl;
command_function databases_size, databases_flush, databases_swap, databases_random_key;
command_function listings_keys, listings_scan;
command_function lists_push, lists_llen, lists_lindex, lists_lrange, lists_lpos, lists_lset, lists_linsert,
    lists_lrem, lists_ltrim;
command_function list_pops_pop, list_pops_blocking_pop, list_pops_mpop, list_pops_move;
extern const struct blocking LIST_POP_BLOCKING, LIST_MPOP_BLOCKING, LIST_MOVE_BLOCKING;
command_function publishing_publish, publishing_channels, publishing_numsub, publishing_numpat;

/* These are in the files whose names start with stream_. */
command_function streams_xadd, streams_xtrim, streams_xdel, streams_xsetid, streams_xlen, streams_xrange,
    streams_xrevrange, streams_xread, streams_xreadgroup, streams_xack, streams_xpending, streams_xclaim,
    streams_xautoclaim, streams_xgroup_create, streams_xgroup_setid, streams_xgroup_destroy,
    streams_xgroup_createconsumer, streams_xgroup_delconsumer, streams_xinfo_stream, streams_xinfo_groups,
    streams_xinfo_consumers;
extern const struct blocking STREAMS_XREAD_BLOCKING, STREAMS_XREADGROUP_BLOCKING;

command_function native_kv_refuse, native_kv_read, native_kv_insert, native_kv_update, native_kv_write,
    native_kv_delete;
command_function native_table_read, native_table_read_columns, native_table_insert, native_table_update,
    native_table_write, native_table_delete, native_table_delete_if, native_table_update_columns,
    native_table_run_program;
command_function native_entries_find, native_entries_read_row, native_entries_add, native_entries_remove,
    native_entries_do_nothing;
