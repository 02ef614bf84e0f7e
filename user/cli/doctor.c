/* memcreep doctor: what works on this machine, what does not, and how to mend it. */
#include "base/text.h"
#include "cli/command.h"
#include "doctor/checkup.h"
#include "output/json.h"

static const char *const result_names[] = {"ok", "absent", "limited", "failed"};

static void print_text(const struct checkup *checkup)
{
    for (const struct check *check = checkup->checks; check < checkup->checks + checkup->count;
         check++) {
        char safe[512];

        printf("%-8s %-10s %s\n", result_names[check->result], check->name,
               text_escape(safe, sizeof(safe), check->detail));
        if (check->advice)
            text_print_wrapped(stdout, "", check->advice, 20, 80);
    }
}

static json_t *to_json(const struct checkup *checkup)
{
    json_t *checks = json_array();

    for (const struct check *check = checkup->checks; check < checkup->checks + checkup->count;
         check++)
        json_array_append_new(checks, json_pack("{ss ss so so}", "name", check->name, "result",
                                                result_names[check->result], "detail",
                                                json_text(check->detail), "advice",
                                                json_text(check->advice)));
    return json_pack("{so}", "checks", checks);
}

static int run(const struct command *command, int argc, char **argv)
{
    bool json = false;
    const struct command_option options[] = {{"json", OPTION_FLAG, &json, NULL, "Print JSON"}};
    int status = command_parse(command, options, ARRAY_SIZE(options), argc, argv, NULL);
    struct checkup checkup;

    if (status != OPTIONS_PARSED)
        return status;
    checkup_run(&checkup);
    if (json)
        json_print_line(stdout, to_json(&checkup));
    else
        print_text(&checkup);
    for (size_t i = 0; i < checkup.count; i++)
        if (checkup.checks[i].result == CHECK_FAILED)
            return STATUS_FAILED;
    return command_flush_output();
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Say what works on this machine, and how to mend the rest",
    .examples = "  sudo memcreep doctor\n",
    .run = run,
};
