#include <criterion/criterion.h>

#include "base/secrets/mask.h"

struct row {
    const char *arguments; /* | parts them */
    const char *expected;
};

static char *masked(const char *arguments, size_t length, bool is_cut)
{
    struct strbuf out = {0};
    char *copy = strndup(arguments, length);

    for (size_t i = 0; i < length; i++)
        copy[i] = (char)(copy[i] == '|' ? '\0' : copy[i]);
    mask_arguments(&out, copy, length, is_cut);
    free(copy);
    return strbuf_detach(&out);
}

static void expect_rows(const struct row *rows, size_t count)
{
    for (const struct row *row = rows; row < rows + count; row++) {
        char *text = masked(row->arguments, strlen(row->arguments), false);
        cr_expect_str_eq(text, row->expected, "%s gave %s", row->arguments, text);
        free(text);
    }
}

/* Each secret is made of S, which is nowhere else. */
static const struct row secrets[] = {
    {"app|--password|SS SS|--port|80", "app --password *** --port 80"},
    {"app|--password=SS SS|rest", "app --password=*** rest"},
    {"app|--password|-SS|rest", "app --password *** rest"},
    {"app|--API-KEY|SS|-token|SS|--ToKeN=SS|--clientsecret=SS",
     "app --API-KEY *** -token *** --ToKeN=*** --clientsecret=***"},
    {"env|DB_PWD=SS|accessToken=SS|-Ddb.pass=SS|user[password]=SS|a",
     "env DB_PWD=*** accessToken=*** -Ddb.pass=*** user[password]=*** a"},
    {"app|--set=secret_key_base=SS|-e|PIN=SS SS|rest", "app --set=secret_key_base=*** -e PIN=*** rest"},
    {"app|--auth|--password|SS", "app --auth --password ***"},
    {"app|postgres://user:SS@db:5432/shop|rest", "app postgres://***@db:5432/shop rest"},
    {"app|URL=redis://:S@S/S#S S@db/0|https://SS@host/a@b", "app URL=redis://***@db/0 https://***@host/a@b"},
    {"app|amqp://a:SS@one,amqp://b:SS@two", "app amqp://***@one,amqp://***@two"},
    {"app|https://host/a?page=2&access_token=SS&sig=SS&b=1", "app https://host/a?page=2&access_token=***&sig=***&b=1"},
    {"app|root:SS@tcp(db)/shop|-u|admin:SS", "app root:***@tcp(db)/shop -u admin:***"},
    {"app|-H|Authorization: Basic SS|-H|X-Api-Key:SS|rest", "app -H Authorization: *** -H X-Api-Key:*** rest"},
    {"app|{\"password\":\"S S\",\"user\":\"a\"}", "app {\"password\":***,\"user\":\"a\"}"},
    {"app|host=db password=SS dbname=shop", "app host=db password=*** dbname=shop"},
    {"mysql|-u|root|-pSS|shop", "mysql -u root -p*** shop"},
    {"wrap|/usr/bin/sshpass|-p|SS|ssh", "wrap /usr/bin/sshpass -p *** ssh"},
    {"bin/worker --token SS SS --queue a [0 of 5 busy]", "bin/worker --token *** --queue a [0 of 5 busy]"},
    {"worker: password=SS SS host=db (redis://:SS@db)", "worker: password=*** host=db (redis://***@db)"},
    {"sh|-c|TOKEN=SS ruby app.rb --key 'S S' rest", "sh -c TOKEN=*** ruby app.rb --key *** rest"},
    {"sh|-ec|a --token=S\\ S\"S S\" b \"--pass=S S\" c", "sh -ec a --token=*** b \"--pass=***\" c"},
    {"sh|-c|a --token \\\n  SS b", "sh -c a --token \\\n  *** b"},
    {"sh|-c|curl -H 'Cookie: a=SS; b=SS' host", "sh -c curl -H 'Cookie: ***' host"},
    {"ruby|-e|password = \"S\\\" S\"; run(token: 'S S', :key => \"S\")",
     "ruby -e password = ***; run(token: ***, :key => ***)"},
    {"ruby|-e|ENV['API_KEY'] = %q(S S) if a", "ruby -e ENV['API_KEY'] = *** if a"},
    {"ruby|-e|exec('a', '--token', 'S S'); ENV.fetch(\"PIN\", \"S\")",
     "ruby -e exec('a', '--token', ***); ENV.fetch(\"PIN\", ***)"},
    {"sh|-c|ruby -e \"a; key = \\\"S S\\\"; run\"", "sh -c ruby -e \"a; key = ***; run\""},
};

Test(mask, hides_each_secret_and_keeps_the_rest)
{
    expect_rows(secrets, ARRAY_SIZE(secrets));
}

Test(mask, leaves_nothing_of_a_secret_wherever_the_line_is_cut)
{
    for (size_t i = 0; i < ARRAY_SIZE(secrets); i++) {
        for (size_t length = 1; length <= strlen(secrets[i].arguments); length++) {
            char *text = masked(secrets[i].arguments, length, true);
            cr_expect_null(strchr(text, 'S'), "%s gave %s", secrets[i].arguments, text);
            free(text);
        }
    }
}

Test(mask, leaves_ordinary_command_lines_whole)
{
    static const char *const lines[] = {
        "puma 6.4.2 (tcp://0.0.0.0:3000,unix:///run/puma.sock) [shop]",
        "puma: cluster worker 0: 4242 [auth]",
        "sidekiq 7.2.0 auth [0 of 5 busy]",
        "ruby|bin/rails|server|-p|3000|-b|ssl://[::1]:9292|-e|production|-u|puma",
        "rake|tokens:expire|credentials:edit|RAILS_ENV=test|DATABASE_URL=mysql2://db/shop|-p3000",
        "app|--token-file|/etc/token|--key-path=/etc/key|--no-auth|serve|--max-tokens|9",
        "app|--keyboard|us|--author=me|--monkey|patch|--passenger|on|git@host:shop.git",
        "ruby|spec/password_spec.rb|spec/token_spec.rb:12|-e|Token::Store.run",
        "mysql|-p|shop",
    };

    for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
        char *expected = strdup(lines[i]);
        for (char *bar; (bar = strchr(expected, '|'));)
            *bar = ' ';
        expect_rows(&(struct row){lines[i], expected}, 1);
        free(expected);
    }
}

/* A target chooses its command line. The sanitizers are the judge. */
Test(mask, stays_within_any_text)
{
    static const char *const pieces[] = {"|", " ", "\"",    "'",     "\\", "=",      ":",   "://",
                                         "@", "-", "--key", "token", "-u", "-p",     "-c",  "mysql",
                                         "?", ",", "(",     "[",     "/",  "Bearer", "\xff"};
    uint32_t state = 1;

    for (int round = 0; round < 20000; round++) {
        struct strbuf line = {0};
        for (int i = 0; i <= round % 12; i++) {
            state = state * 1664525 + 1013904223;
            strbuf_add(&line, pieces[(state >> 16) % ARRAY_SIZE(pieces)]);
        }
        char *text = masked(line.data, line.length, round % 5 == 0);
        cr_assert_leq(strlen(text), 3 * line.length);
        free(text);
        strbuf_release(&line);
    }
}
