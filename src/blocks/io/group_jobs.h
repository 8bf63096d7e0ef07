/* What io does for rep. Only io's thread. */
#pragma once

#include "blocks/io/allocator.h"
#include "signals/io_job.h"

/* For the tasks from IO_STORE_TERMS on. False if the job has failed. */
bool group_jobs_run(struct allocator *allocator, struct io_job *job);
