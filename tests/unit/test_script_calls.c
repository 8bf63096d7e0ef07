#include "commands/users.h"
#include "keyspace_fixture.h"
#include "script/calls.h"
#include "unit_test.h"

static bool always(void *context)
{
    (void)context;
    return true;
}

static enum script_stop read_list(struct script_calls *calls)
{
    buffer_clear(&calls->arguments);
    reply_string(&calls->arguments, "lrange");
    reply_string(&calls->arguments, LIVE);
    reply_string(&calls->arguments, "0");
    reply_string(&calls->arguments, "-1");
    return script_calls_run(calls, 4);
}

static void a_lost_reply_stops_the_script_for_its_true_cause(void **state)
{
    (void)state;
    struct sandbox *sandbox = sandbox_create();
    struct users *users = users_create_default(bytes_of(NULL, 0));
    sandbox->keyspace.user = users->list;
    struct script_calls calls = {.keyspace = &sandbox->keyspace, .reply_bytes_max = MIB, .version = RESP2};
    assert_int_equal(read_list(&calls), STOP_NONE);
    for (int i = 0; i < 1000; i++)
        sandbox_run(sandbox, "rpush " LIVE " x%0100d", i);

    memory_inject_faults(always, NULL);
    assert_int_equal(read_list(&calls), STOP_FOR_SYSTEM_MEMORY);
    memory_inject_faults(NULL, NULL);
    calls.reply_bytes_max = KIB;
    assert_int_equal(read_list(&calls), STOP_FOR_MEMORY);

    script_calls_trim(&calls, 0);
    sandbox_destroy(sandbox);
    users_destroy(users);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_lost_reply_stops_the_script_for_its_true_cause)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
