/* The functions that the command tables name, by the file that has them. */
#pragma once

#include "commands/command.h"

command_function strings_get, strings_mget, strings_strlen, strings_set, strings_setex, strings_setnx,
    strings_msetnx, strings_getset, strings_getex, strings_getdel, strings_append, strings_increment;
command_function hashes_hget, hashes_hmget, hashes_hgetall, hashes_hlen, hashes_hexists, hashes_hset,
    hashes_hsetnx, hashes_hincrby, hashes_hdel;
command_function keys_exists, keys_del, keys_type, keys_rename;
command_function deadlines_expire, deadlines_persist, deadlines_ttl;
command_function databases_size, databases_flush;
command_function listings_keys, listings_scan;

command_function native_kv_refuse, native_kv_read, native_kv_insert, native_kv_update, native_kv_write,
    native_kv_delete;
command_function native_table_read, native_table_read_columns, native_table_insert, native_table_update,
    native_table_write, native_table_delete, native_table_update_columns, native_table_run_program;
