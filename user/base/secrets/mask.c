#include "base/secrets/mask.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/secrets/secret_name.h"

#define MASK "***"
#define SPACE " \t\r\n"
#define QUOTES "\"'`"
#define DIGITS "0123456789"
#define SMALL_LETTERS "abcdefghijklmnopqrstuvwxyz"
#define NAME_CHARACTERS SMALL_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS "_.-"

/* What tells where a value ends. */
enum argument_kind {
    ARGUMENT_PLAIN,  /* one value, whatever it holds */
    ARGUMENT_SCRIPT, /* it follows -c or -e: quotes and spaces do */
    ARGUMENT_TITLE,  /* the first, which may be all the others joined by spaces, their quotes long gone */
};

/* Secrets are marked rather than cut out, so that a name within a misjudged value is still seen. */
struct scan {
    const char *text, *end; /* a NUL follows the end */
    bool *is_hidden;        /* for each byte */
    bool is_cut;

    const char *argument; /* the one in hand */
    enum argument_kind kind;
    const struct program *program; /* the last of `programs` that was named */
};

/* -p is mostly a port, so a letter counts only after the name of its program. */
static const struct program {
    const char *name, *option;
    bool must_attach; /* else the program asks for the password */
} programs[] = {
    {"mysql", "-p", true},    {"mysqldump", "-p", true},    {"mysqladmin", "-p", true},
    {"mariadb", "-p", true},  {"mariadb-dump", "-p", true}, {"sshpass", "-p", false},
    {"mongosh", "-p", false}, {"mongodump", "-p", false},   {"redis-cli", "-a", false},
};

static bool is_among(char character, const char *set)
{
    return character && strchr(set, character);
}

static bool is_word(const char *text, size_t length, const char *word)
{
    return length == strlen(word) && strncasecmp(text, word, length) == 0;
}

static void hide(const struct scan *scan, const char *from, const char *to)
{
    for (; from < to; from++)
        scan->is_hidden[from - scan->text] = true;
}

/* Whether the text from here on is one value up to the end of its argument. */
static bool is_in_first_word(const struct scan *scan, const char *at)
{
    return scan->kind == ARGUMENT_PLAIN && at <= scan->argument + strcspn(scan->argument, SPACE);
}

/* The closing quote, or the end of the argument. One that opens as \" closes so too. */
static const char *closing_quote(const char *at, char quote, bool is_escaped)
{
    for (; *at && (is_escaped || *at != quote); at++) {
        if (*at == '\\' && is_escaped && at[1] == quote)
            return at + 1;
        at += *at == '\\' && at[1];
    }
    return at;
}

/* As a shell reads a word. In code, punctuation after a quoted string ends it too. */
static const char *word_end(const char *start)
{
    const char *at = start;

    while (*at && !is_among(*at, SPACE)) {
        bool is_escaped = *at == '\\' && at[1];
        at += is_escaped;
        if (!is_among(*at, QUOTES "(")) {
            at++;
            continue;
        }
        bool is_first = at == start + is_escaped;
        at = closing_quote(at + 1, *at == '(' ? ')' : *at, is_escaped);
        at += *at != '\0';
        if (is_first && is_among(*at, ",;)]}"))
            break;
    }
    return at;
}

/* In a title a value may have held spaces, so it reaches to the next word that begins something else. */
static const char *value_end(const struct scan *scan, const char *value)
{
    const char *end = word_end(value);

    while (scan->kind == ARGUMENT_TITLE && *end == ' ' && !is_among(*value, QUOTES)) {
        const char *next = end + strspn(end, " ");
        size_t length = strspn(next, NAME_CHARACTERS);
        if (!*next || is_among(*next, "-[(") || (length && is_among(next[length], "=:") && next[length + 1]))
            break;
        end = word_end(next);
    }
    return end;
}

/* The rest of a header in quotes, or a word; after "Basic" and its like, two. */
static void hide_value(const struct scan *scan, const char *name, const char *value)
{
    size_t length = strcspn(value, SPACE);
    const char *end = value_end(scan, value);

    if (is_word(value, length, "basic") || is_word(value, length, "bearer") || is_word(value, length, "token"))
        end = value_end(scan, value + length + strspn(value + length, SPACE));
    if (name > scan->argument && is_among(name[-1], QUOTES) && !memchr(name, name[-1], value - name))
        end = closing_quote(value, name[-1], name - 1 > scan->argument && name[-2] == '\\');
    hide(scan, value, end);
}

/* Where an option's value begins: in the next argument, after a space, or after the comma of "--option", "value". */
static const char *value_after(const struct scan *scan, const char *option_end)
{
    const char *at = option_end + strspn(option_end, QUOTES "\\");

    if (!*option_end)
        return option_end < scan->end ? option_end + 1 : NULL;
    if (at > option_end && *at == ',')
        return at + 1 + strspn(at + 1, SPACE);
    return is_among(*at, SPACE) ? at + strspn(at, SPACE "\\") : NULL;
}

static void hide_next_word(const struct scan *scan, const char *name, const char *name_end)
{
    const char *value = value_after(scan, name_end);

    if (!value || (strncmp(value, "--", 2) == 0 && islower((unsigned char)value[2])))
        return;
    if (!value[-1] || (*name == '-' && is_in_first_word(scan, name)))
        hide(scan, value, strchr(value, '\0'));
    else
        hide_value(scan, name, value);
}

/* tokens:expire is a task of Rake's, Token::Store a class, and token_spec.rb:12 a line. */
static bool is_no_assignment(const char *name, const char *colon)
{
    size_t length = strspn(colon + 1, SMALL_LETTERS "_:");
    bool is_header = memchr(name, '-', colon - name) || isupper((unsigned char)*name);
    bool is_line = colon - name > 3 && strncmp(colon - 3, ".rb", 3) == 0;

    return colon[1] == ':' || is_line ||
           (!is_header && length > 0 && (!colon[1 + length] || is_among(colon[1 + length], " [")));
}

static void hide_named_value(const struct scan *scan, const char *name, const char *name_end)
{
    const char *sign = name_end + strspn(name_end, QUOTES "\\]");
    bool is_in_query = name > scan->argument && is_among(name[-1], "?&") && *name_end == '=';
    bool is_in_list = sign > name_end && *sign == ',' && is_among(sign[1 + strspn(sign + 1, SPACE)], QUOTES "\\");

    sign += strspn(sign, SPACE);
    sign += strncmp(sign, "||=", 3) == 0 ? 2 : 0;
    if (*sign != '=' && *sign != ':') {
        if (*name == '-' || is_in_list || is_word(name, name_end - name, "bearer"))
            hide_next_word(scan, name, name_end);
        return;
    }
    if (*sign == ':' && is_no_assignment(name, sign))
        return;

    const char *value = sign + 1 + (strncmp(sign, "=>", 2) == 0);
    bool is_bare = sign == name_end && value == sign + 1 && *sign == '=';
    value += is_bare ? 0 : strspn(value, SPACE);
    if (is_in_query && memmem(scan->argument, name - scan->argument, "?", 1))
        hide(scan, value, value + strcspn(value, is_in_first_word(scan, name) ? "&" : "&" SPACE));
    else if (is_in_first_word(scan, name) && !is_among(*scan->argument, "{["))
        hide(scan, value, strchr(value, '\0'));
    else
        hide_value(scan, name, value);
}

/* -u user:password. Without a colon it is only a name. */
static void hide_after_user(const struct scan *scan, const char *option_end)
{
    const char *value = *option_end == '=' ? option_end + 1 : value_after(scan, option_end);
    if (!value)
        return;

    const char *end = value[-1] ? word_end(value) : strchr(value, '\0');
    const char *colon = memchr(value, ':', end - value);
    if (colon && strncmp(colon, "://", 3) != 0)
        hide(scan, colon + 1, end);
}

static void look_at_name(struct scan *scan, const char *name, size_t length)
{
    const char *end = name + length;

    for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
        if (is_word(name, length, programs[i].name) && (!*end || is_among(*end, SPACE QUOTES)))
            scan->program = &programs[i];

    bool is_letter = scan->program && strncmp(name, scan->program->option, 2) == 0;
    if (is_letter && name[2] && !is_among(name[2], SPACE))
        hide(scan, name + 2, is_in_first_word(scan, name) ? strchr(name, '\0') : word_end(name + 2));
    else if (is_letter && !scan->program->must_attach)
        hide_next_word(scan, name, end);
    else if (is_word(name, length, "-u") || is_word(name, length, "--user") || is_word(name, length, "--proxy-user"))
        hide_after_user(scan, end);
    else if (secret_name_matches(name, length))
        hide_named_value(scan, name, end);
}

/* The user goes too, since many services put the secret there. A password may hold any character unescaped. */
static void hide_url_credentials(const struct scan *scan, const char *start)
{
    const char *end = start + strcspn(start, is_in_first_word(scan, start) ? "" : SPACE);
    const char *next_url = memmem(start, end - start, "://", 3);
    const char *host_end = MIN(start + strcspn(start, "/"), end);
    const char *colon = *start == '[' ? NULL : memchr(start, ':', host_end - start);
    const char *at_sign = memrchr(start, '@', (colon ? next_url ?: end : host_end) - start);

    if (scan->is_cut && end == scan->end && (colon || host_end == end))
        hide(scan, start, end);
    else if (at_sign)
        hide(scan, start, at_sign);
    else if (colon && isalpha((unsigned char)colon[1])) /* no port, so it was cut before we read it */
        hide(scan, start, host_end);
}

/* user:password@host, with no scheme. */
static void hide_bare_credentials(const struct scan *scan, const char *colon)
{
    const char *end = colon + strcspn(colon, SPACE QUOTES);
    const char *at_sign = memrchr(colon, '@', end - colon);

    if (memmem(colon, end - colon, "://", 3))
        return;
    if (at_sign || (scan->is_cut && end == scan->end))
        hide(scan, colon + 1, at_sign ?: end);
}

static void scan_argument(struct scan *scan)
{
    for (const char *at = scan->argument; *at;) {
        size_t length = strspn(at, NAME_CHARACTERS);
        if (length > 0)
            look_at_name(scan, at, length);
        at += length;
        if (strncmp(at, "://", 3) == 0)
            hide_url_credentials(scan, at + 3);
        else if (length > 0 && *at == ':' && at[1] != ':')
            hide_bare_credentials(scan, at);
        at += *at != '\0';
    }
}

/* -e is also how env-like programs take NAME=VALUE, and no script begins with a bare one of those. */
static enum argument_kind kind_after(const char *previous, const char *argument)
{
    size_t letters = *previous == '-' ? strspn(previous + 1, SMALL_LETTERS) : 0;
    const char *name_end = argument + strspn(argument, NAME_CHARACTERS);

    if (letters == 0 || letters > 4 || previous[letters + 1])
        return ARGUMENT_PLAIN;
    if (previous[letters] == 'e' && *name_end == '=' && !is_among(name_end[1], QUOTES))
        return ARGUMENT_PLAIN;
    return is_among(previous[letters], "ce") ? ARGUMENT_SCRIPT : ARGUMENT_PLAIN;
}

void mask_arguments(struct strbuf *out, const char *arguments, size_t length, bool is_cut)
{
    char *text = calloc(length + 1, 1);
    struct scan scan = {.is_hidden = calloc(length + 1, sizeof(bool)), .is_cut = is_cut, .kind = ARGUMENT_TITLE};

    if (text && scan.is_hidden) {
        scan.argument = scan.text = memcpy(text, arguments, length);
        scan.end = text + length;
        for (const char *next; scan.argument < scan.end; scan.argument = next) {
            scan_argument(&scan);
            next = MIN(scan.argument + strlen(scan.argument) + 1, scan.end);
            scan.kind = kind_after(scan.argument, next);
        }
        for (size_t i = 0; i < length; i++) {
            if (!scan.is_hidden[i])
                strbuf_add_char(out, (char)(text[i] ?: ' '));
            else if (i == 0 || !scan.is_hidden[i - 1])
                strbuf_add(out, MASK);
        }
    } else {
        out->failed = true;
    }
    free(scan.is_hidden);
    free(text);
}

struct masked_text mask_argument(const char *argument)
{
    struct masked_text result;
    struct strbuf masked = {0};
    size_t length = strnlen(argument, sizeof(result.text));

    mask_arguments(&masked, argument, length, argument[length] != '\0');
    snprintf(result.text, sizeof(result.text), "%s", strbuf_text(&masked));
    strbuf_release(&masked);
    return result;
}
