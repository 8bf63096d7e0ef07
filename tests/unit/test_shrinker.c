#include <fcntl.h>
#include <unistd.h>

#include "disk/shrinker.h"
#include "scratch_tree.h"
#include "unit_test.h"

#define FILE_BYTES ((off_t)(40 * MIB))

enum { POLL_US = 10000, POLLS_MAX = 6000, TIME_TO_SHRINK_US = 300000 };

/* A descriptor with O_PATH shows the file's size, and does not count as having it open. */
struct large_file {
    int directory, reader, observer;
};

static struct large_file make_large_file(const char *root)
{
    struct large_file file = {.directory = open(root, O_RDONLY | O_DIRECTORY)};
    file.reader = openat(file.directory, "large", O_RDWR | O_CREAT, S_IRUSR | S_IWUSR);
    file.observer = openat(file.directory, "large", O_PATH);
    assert_int_equal(ftruncate(file.reader, FILE_BYTES), 0);
    return file;
}

static off_t size_of(const struct large_file *file)
{
    struct stat status;
    assert_int_equal(fstat(file->observer, &status), 0);
    return status.st_size;
}

static void a_removed_file_shrinks_only_after_its_last_reader_has_closed_it(void **state)
{
    struct large_file file = make_large_file(*state);
    assert_int_equal(shrinker_unlink(file.directory, "large"), 0);
    assert_int_equal(faccessat(file.directory, "large", F_OK, 0), -1);
    usleep(TIME_TO_SHRINK_US);
    assert_int_equal(size_of(&file), FILE_BYTES);

    close(file.reader);
    for (int i = 0; i < POLLS_MAX && size_of(&file) > FILE_BYTES / 10; i++)
        usleep(POLL_US);
    assert_true(size_of(&file) <= FILE_BYTES / 10);
}

static void a_file_with_another_link_stays_whole(void **state)
{
    struct large_file file = make_large_file(*state);
    close(file.reader);
    assert_int_equal(linkat(file.directory, "large", file.directory, "snapshot", 0), 0);
    assert_int_equal(shrinker_unlink(file.directory, "large"), 0);
    usleep(TIME_TO_SHRINK_US);
    assert_int_equal(size_of(&file), FILE_BYTES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TREE_TEST(a_removed_file_shrinks_only_after_its_last_reader_has_closed_it),
        SCRATCH_TREE_TEST(a_file_with_another_link_stays_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
