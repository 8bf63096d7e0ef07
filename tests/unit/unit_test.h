/* cmocka, with the headers that it needs before it, and what many tests add to it. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* For a file that defines set_up() and tear_down(). */
#define FIXTURE_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

/* A sanitizer's allocator doesn't tell which pages are sparse, so compaction moves nothing. */
static inline void skip_if_sanitized(void)
{
#ifdef BATON_SANITIZED
    skip();
#endif
}
