#include "base/secrets/secret_name.h"

#include <ctype.h>
#include <string.h>

/* Each list has a space on both sides of each word. */
#define SECRET_PARTS " password passwd passphrase secret credential authorization "
#define SECRET_ENDINGS " key token pass pwd auth cookie webhook "
#define SECRET_WORDS " pw pin psk otp totp jwt bearer salt pepper sig signature hmac cred pat sessionid "
#define HARMLESS_WORDS " monkey hotkey bypass compass "
#define HARMLESS_FIRST " no skip ask max "    /* --no-auth, --max-tokens */
#define HARMLESS_LAST " file path dir stdin " /* these say where a secret is */

struct word {
    const char *text;
    size_t length;
};

enum place {
    WHOLE,
    AT_END,
    ANYWHERE,
};

static bool is_listed(struct word word, const char *list, enum place place)
{
    for (size_t length; (length = strcspn(++list, " ")) > 0; list += length) {
        for (size_t start = 0; start + length <= word.length; start++) {
            bool fits = place == ANYWHERE || (start + length == word.length && (place == AT_END || start == 0));
            if (fits && strncasecmp(word.text + start, list, length) == 0)
                return true;
        }
    }
    return false;
}

static bool is_secret_word(struct word word)
{
    return !is_listed(word, HARMLESS_WORDS, WHOLE) &&
           (is_listed(word, SECRET_ENDINGS, AT_END) || is_listed(word, SECRET_WORDS, WHOLE));
}

static bool is_secret_or_plural(struct word word)
{
    return is_secret_word(word) || (tolower((unsigned char)word.text[word.length - 1]) == 's' &&
                                    is_secret_word((struct word){word.text, word.length - 1}));
}

/* Moves on to the next run of letters; with `at_capitals`, a capital after a small letter begins one too. */
static bool next_word(struct word *word, const char *end, bool at_capitals)
{
    const char *start = word->text + word->length;

    while (start < end && !isalpha((unsigned char)*start))
        start++;
    if (start == end)
        return false;

    const char *at = start + 1;
    while (at < end && isalpha((unsigned char)*at) &&
           !(at_capitals && isupper((unsigned char)*at) && islower((unsigned char)at[-1])))
        at++;
    *word = (struct word){start, at - start};
    return true;
}

bool secret_name_matches(const char *name, size_t length)
{
    bool matches = is_listed((struct word){name, length}, SECRET_PARTS, ANYWHERE);
    struct word word = {name, 0};

    if (next_word(&word, name + length, false) && is_listed(word, HARMLESS_FIRST, WHOLE))
        return false;
    /* Once as accessToken is meant, and once as ToKeN is. */
    for (int at_capitals = 0; at_capitals <= 1; at_capitals++)
        for (word = (struct word){name, 0}; next_word(&word, name + length, at_capitals);)
            matches |= is_secret_or_plural(word);
    return matches && !is_listed(word, HARMLESS_LAST, WHOLE);
}
