#include <criterion/criterion.h>

#include "record/account/ledger.h"
#include "store/sqlite/reader.h"

#define NEVER 0

/* Asks for a commit at each second up to `last`, and gives the second that a kill -9 would then leave on record. */
static int64_t committed_second(int last, int process_at, int loss_at)
{
    static const struct code_change_vec no_changes;
    struct store_reader *reader;
    int64_t start = (int64_t)ledger_header(0, 0).time;

    cr_assert_eq(store_create(NULL, 0, 0, &ledger.writer), 0);
    ledger.account =
        account_new(&(struct recording_event){start, .period = MS(PERIOD_MS), .has_cpu = true},
                    &(struct account_links){{ledger.sent_names, NAME_SLOTS}, .changes = &no_changes}, ledger.writer);
    for (int64_t second = 1; second <= last; second++) {
        if (second == process_at)
            LEDGER_TAKE(process_message, MESSAGE_PROCESS, second * 1000, .pid = INT32_MAX);
        if (second == loss_at)
            LEDGER_TAKE(loss_message, MESSAGE_LOSS, second * 1000, LOSS_PROCESSES, 1);
        cr_assert_eq(account_commit(ledger.account, start + second * NS_PER_S), 0);
    }
    account_free(ledger.account);

    cr_assert_eq(store_open_writer(ledger.writer, &reader), 0);
    int64_t end = store_reader_info(reader)->end;
    store_reader_free(reader);
    return end / NS_PER_S;
}

Test(blank, a_recording_without_a_process_is_committed_at_once_and_then_every_ten_seconds)
{
    cr_assert_eq(committed_second(1, NEVER, NEVER), 1);
    cr_assert_eq(committed_second(10, NEVER, NEVER), 1);
    cr_assert_eq(committed_second(11, NEVER, NEVER), 11);
}

Test(blank, a_process_found_or_lost_brings_back_every_commit)
{
    cr_assert_eq(committed_second(3, 3, NEVER), 3);
    cr_assert_eq(committed_second(5, 3, NEVER), 5);
    cr_assert_eq(committed_second(3, NEVER, 3), 3);
}
