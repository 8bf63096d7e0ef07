/* Sets of characters, for strspn(). */
#pragma once

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
/* Of a table, a column or an index. */
#define NAME_CHARACTERS LETTERS_AND_DIGITS "_"
