/*
 * Masks the secrets in a command line. A secret is known by its place, never by its look:
 *
 *     --password x    --api-key=x    DB_PASS=x    token: "x"    Authorization: Bearer x    a secret's name, in any case
 *     postgres://user:x@host         user:x@host  ?token=x      -u user:x                  credentials and queries
 *     mysql -px       sshpass -p x   redis-cli -a x                                        letters of known programs
 *
 * These are found within an argument too, such as a process's title or the text after `sh -c`. Where it is unclear how
 * far a value reaches, too much is masked.
 */
#pragma once

#include "base/text/strbuf.h"

/*
 * Appends `length` bytes of arguments, which NULs part, with spaces between them and *** for each secret. `is_cut` says
 * that more followed.
 */
void mask_arguments(struct strbuf *out, const char *arguments, size_t length, bool is_cut);

struct masked_text {
    char text[512];
};

/* One argument, for a message. */
struct masked_text mask_argument(const char *argument);
