#include "config/ndb_names.h"

#include "base/text.h"

static const struct group {
    const char *names; /* with a blank after each */
    const char *warning;
} GROUPS[] = {
    {"FileSystemPath FileSystemPathDD FileSystemPathDataFiles FileSystemPathUndoFiles ",
     "baton keeps all of its files in DataDir"},
    {"BackupDataDir ", "`baton backup` writes where it is told to"},
    {"Diskless ", "baton keeps files unless Durability is none"},
    {"EncryptedFileSystem RequireEncryptedBackup ", "baton does not encrypt its files"},
    {"NoOfFragmentLogFiles FragmentLogFileSize ", "RedoLogSize bounds the redo on disk"},
    {"TotalMemoryConfig AutomaticMemoryConfig IndexMemory SharedGlobalMemory TransactionMemory "
     "TransactionBufferMemory DiskPageBufferMemory SchemaMemory StringMemory ReplicationMemory RedoBuffer "
     "LongMessageBuffer TotalSendBufferMemory ExtraSendBufferMemory SendBufferMemory "
     "ReservedSendBufferMemory MaxAllocate ",
     "DataMemory and ClientBufferMemory decide how much memory baton uses"},
    {"LockPagesInMainMemory ", "baton does not lock its memory, so the system may swap it"},
    {"ServerPort ", "baton listens on Port"},
    {"NodeGroup ", "65536 is NDB's value for a node in no group, and baton has no such nodes"},
    {"AllowedSpinOverhead Arbitration ArbitrationTimeout BackupDataBufferSize BackupDiskWriteSpeedPct "
     "BackupLogBufferSize BackupMaxWriteSize BackupMemory BackupReportFrequency BackupWriteSize "
     "BatchSizePerLocalScan BuildIndexThreads ClassicFragmentation CompressedBackup CompressedLCP "
     "ConnectCheckIntervalDelay CrashOnCorruptedTuple DefaultHashMapSize DictTrace DiskCheckpointSpeed "
     "DiskCheckpointSpeedInRestart DiskDataUsingSameDisk DiskIOThreadPool DiskPageBufferEntries "
     "DiskSyncSize EnableMultithreadedBackup EnablePartialLcp EnableRedoControl EventLogBufferSize "
     "ExecuteOnComputer HeartbeatIntervalDbApi HeartbeatIntervalDbDb HeartbeatOrder HostName Id "
     "IndexStatAutoCreate IndexStatAutoUpdate InitFragmentLogFiles InitialLogFileGroup "
     "InitialNoOfOpenFiles InitialTablespace InsertRecoveryWork KeepAliveSendInterval LateAlloc "
     "LcpScanProgressTimeout LocationDomainId LockMaintThreadsToCPU LogLevelCheckpoint LogLevelCongestion "
     "LogLevelConnection LogLevelError LogLevelInfo LogLevelNodeRestart LogLevelShutdown LogLevelStartup "
     "LogLevelStatistic MaxBufferedEpochBytes MaxBufferedEpochs MaxDiskDataLatency MaxDiskWriteSpeed "
     "MaxDiskWriteSpeedOtherNodeRestart MaxDiskWriteSpeedOwnRestart MaxDMLOperationsPerTransaction "
     "MaxFKBuildBatchSize MaxLCPStartDelay MaxNoOfAttributes MaxNoOfConcurrentIndexOperations "
     "MaxNoOfConcurrentOperations MaxNoOfConcurrentScans MaxNoOfConcurrentSubOperations "
     "MaxNoOfConcurrentTransactions MaxNoOfFiredTriggers MaxNoOfIndexes MaxNoOfLocalOperations "
     "MaxNoOfLocalScans MaxNoOfOpenFiles MaxNoOfOrderedIndexes MaxNoOfSavedMessages MaxNoOfSubscribers "
     "MaxNoOfSubscriptions MaxNoOfTables MaxNoOfTriggers MaxNoOfUniqueHashIndexes MaxParallelCopyInstances "
     "MaxParallelScansPerFragment MaxReorgBuildBatchSize MaxStartFailRetries MaxUIBuildBatchSize "
     "MemReportFrequency MinDiskWriteSpeed MinFreePct NodeGroupTransporters NodeId "
     "NoOfFragmentLogParts NoOfReplicas Numa ODirect ODirectSyncFlag OverloadLimit RecoveryWork "
     "RedoOverCommitCounter RedoOverCommitLimit RestartOnErrorInsert RestartSubscriberConnectTimeout "
     "SchedulerExecutionTimer StartFailRetryDelay StartFailureTimeout StartNoNodeGroupTimeout "
     "StartPartialTimeout StartPartitionedTimeout StartupStatusReportFrequency StopOnError "
     "TimeBetweenEpochs TimeBetweenEpochsTimeout TimeBetweenGlobalCheckpointsTimeout "
     "TimeBetweenInactiveTransactionAbortCheck TimeBetweenLocalCheckpoints TimeBetweenWatchDogCheckInitial "
     "TwoPassInitialNodeRestartCopy UndoDataBuffer UndoIndexBuffer UseShm WatchDogImmediateKill ",
     NULL},
};

static const struct group *group_of(const char *name)
{
    for (const struct group *group = GROUPS; group < GROUPS + COUNT_OF(GROUPS); group++) {
        for (const char *known = group->names; *known; known = strchr(known, ' ') + 1) {
            if (text_is(known, strcspn(known, " "), name))
                return group;
        }
    }
    return NULL;
}

bool ndb_names_has(const char *name)
{
    return group_of(name);
}

const char *ndb_names_warning(const char *name)
{
    const struct group *group = group_of(name);
    return group ? group->warning : NULL;
}
