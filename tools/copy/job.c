#include "copy/job.h"

#include "base/text.h"

#include <stdlib.h>

void job_reset(struct job *job)
{
    job_free(job);
    *job = (struct job){.name = job->name, .is_written = job->is_written};
}

void job_free(struct job *job)
{
    free(job->trouble);
    buffer_free(&job->notes);
}

void job_fail(struct job *job, const char *format, ...)
{
    if (job->state == JOB_FAILED)
        return;
    job->state = JOB_FAILED;
    free(job->trouble);
    va_list arguments;
    va_start(arguments, format);
    job->trouble = text_format_list(format, arguments);
    va_end(arguments);
}

void job_note_flaw(struct job *job, const char *flaw)
{
    if (!job->trouble)
        job->trouble = text_format("%s", flaw);
}

void job_add_note(struct job *job, struct bytes word)
{
    buffer_append_needed(&job->notes, bytes_of(&word.length, sizeof word.length));
    buffer_append_needed(&job->notes, word);
}

struct bytes job_note(const struct job *job, size_t *at)
{
    struct bytes word = {.data = job->notes.data + *at + sizeof word.length};
    memcpy(&word.length, job->notes.data + *at, sizeof word.length);
    *at += sizeof word.length + word.length;
    return word;
}
