# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_sq_global_optspecs
    string join \n store= json v/verbose h/help V/version
end

function __fish_sq_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_sq_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_sq_using_subcommand
    set -l cmd (__fish_sq_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c sq -n "__fish_sq_needs_command" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_needs_command" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_needs_command" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_needs_command" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_needs_command" -s V -l version -d 'Print version'
complete -c sq -n "__fish_sq_needs_command" -f -a "run" -d 'Run a Python program; if it is killed, the same command continues it'
complete -c sq -n "__fish_sq_needs_command" -f -a "check" -d 'Find a program\'s mistakes before it runs: syntax, unsupported Python, types, tools and their arguments'
complete -c sq -n "__fish_sq_needs_command" -f -a "exec" -d 'Run Python in the sandbox, with only what is granted here: no tools, and no journal'
complete -c sq -n "__fish_sq_needs_command" -f -a "work" -d 'WorkOrders: queues, task graphs, workers, review and repair'
complete -c sq -n "__fish_sq_needs_command" -f -a "schedule" -d 'Programs that workers run at set times'
complete -c sq -n "__fish_sq_needs_command" -f -a "rate" -d 'Limits on requests, which all runs and workers share'
complete -c sq -n "__fish_sq_needs_command" -f -a "serve" -d 'Serve the console, the API, webhooks and metrics, and be a worker'
complete -c sq -n "__fish_sq_needs_command" -f -a "token" -d 'Who may use `sq serve`'
complete -c sq -n "__fish_sq_needs_command" -f -a "webhook" -d 'Programs and signals that other systems set off through `sq serve`'
complete -c sq -n "__fish_sq_needs_command" -f -a "eval" -d 'Evaluations of models and harnesses'
complete -c sq -n "__fish_sq_needs_command" -f -a "harness" -d 'Evaluations, with SuperQode\'s flags'
complete -c sq -n "__fish_sq_needs_command" -f -a "mcp" -d 'MCP servers: list their tools, log in to them, or be one'
complete -c sq -n "__fish_sq_needs_command" -f -a "policy" -d 'The rules for tool calls'
complete -c sq -n "__fish_sq_needs_command" -f -a "session" -d 'Transcripts of model-driven tasks'
complete -c sq -n "__fish_sq_using_subcommand run" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand run" -l input -d 'The program\'s variable `input`' -r
complete -c sq -n "__fish_sq_using_subcommand run" -l arg -d 'One entry of `input`, which is then a dict of strings' -r
complete -c sq -n "__fish_sq_using_subcommand run" -l harness -d 'A harness\'s name, or the path of its spec' -r
complete -c sq -n "__fish_sq_using_subcommand run" -l repo -d 'The repository [default: the git root, or else the current folder]' -r -F
complete -c sq -n "__fish_sq_using_subcommand run" -l limit -d 'Set one limit: calls, parallel, seconds, compute_seconds, memory, checkpoint, payload, text, workspace_files or workspace_bytes' -r
complete -c sq -n "__fish_sq_using_subcommand run" -l limits -d 'Start from this set of limits, not the harness\'s' -r
complete -c sq -n "__fish_sq_using_subcommand run" -l allow-run -d 'Run these programs, or any, outside the sandbox' -r
complete -c sq -n "__fish_sq_using_subcommand run" -l allow-net -d 'Send HTTP requests to these hosts, or to any' -r
complete -c sq -n "__fish_sq_using_subcommand run" -l allow-write -d 'Write under these paths, or anywhere in the repository but .git and .superqode' -r
complete -c sq -n "__fish_sq_using_subcommand run" -l allow-read -d 'Read under these paths outside the repository' -r
complete -c sq -n "__fish_sq_using_subcommand run" -l allow-env -d 'Read these environment variables, which are journaled, or any' -r
complete -c sq -n "__fish_sq_using_subcommand run" -l allow-secret -d 'Use these variables as secrets, which are never stored; with @HOST, only there' -r
complete -c sq -n "__fish_sq_using_subcommand run" -l allow-mcp -d 'Call these MCP servers or tools, as not replay-safe' -r
complete -c sq -n "__fish_sq_using_subcommand run" -l replay-safe -d 'These requests or commands may be made again: \'METHOD HOST[/PATH]\', with *, or a command\'s first words' -r
complete -c sq -n "__fish_sq_using_subcommand run" -l engine -d 'The interpreter [default: Monty if it is known to run the program rightly, and else CPython]' -r
complete -c sq -n "__fish_sq_using_subcommand run" -l python -d 'The Python for CPython [default: the active virtual environment\'s, the repository\'s .venv, or python3]' -r -F
complete -c sq -n "__fish_sq_using_subcommand run" -l drift -d 'What blocks a run that goes on: a change to a file that it read, to any file, or none [default: the harness\'s]' -r
complete -c sq -n "__fish_sq_using_subcommand run" -l isolation -d 'With `worktree`, the task works on a copy of the repository, and its changes wait for `sq work merge`' -r
complete -c sq -n "__fish_sq_using_subcommand run" -l priority -d 'Workers claim a higher one first: from -1000 to 1000 [default: 0]' -r
complete -c sq -n "__fish_sq_using_subcommand run" -l max-cost -d 'The most US dollars that the order may spend' -r
complete -c sq -n "__fish_sq_using_subcommand run" -l max-tokens -d 'The most model tokens' -r
complete -c sq -n "__fish_sq_using_subcommand run" -l max-seconds -d 'The most seconds, from the order\'s creation' -r
complete -c sq -n "__fish_sq_using_subcommand run" -l max-tool-calls -d 'The most tool calls, retries included' -r
complete -c sq -n "__fish_sq_using_subcommand run" -l max-workers -d 'The most tasks that run at once [default: 1]' -r
complete -c sq -n "__fish_sq_using_subcommand run" -l max-risk -d 'The highest risk of a task that may run' -r
complete -c sq -n "__fish_sq_using_subcommand run" -l max-rounds -d 'How often a review or a failed acceptance test sends a model\'s work back [default: 3]' -r
complete -c sq -n "__fish_sq_using_subcommand run" -l scope -d 'Share store() and load() with every order of this scope' -r
complete -c sq -n "__fish_sq_using_subcommand run" -l id -d 'A name for this run; once it has finished, the command returns the stored result' -r
complete -c sq -n "__fish_sq_using_subcommand run" -l lease -d 'Seconds for which another machine waits before it takes over a run that has gone silent' -r
complete -c sq -n "__fish_sq_using_subcommand run" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand run" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand run" -l allow-model -d 'Ask models'
complete -c sq -n "__fish_sq_using_subcommand run" -s A -l allow-all -d 'All of these but secrets, and writing anywhere'
complete -c sq -n "__fish_sq_using_subcommand run" -l send-new-effects -d 'Send a new unsafe call although a recorded one that it may stand for is unused'
complete -c sq -n "__fish_sq_using_subcommand run" -l check -d 'Run `sq check` first'
complete -c sq -n "__fish_sq_using_subcommand run" -l temporary -d 'Store nothing, and allow only replay-safe calls'
complete -c sq -n "__fish_sq_using_subcommand run" -l fresh -d 'Start over, and repeat the last run\'s effects; if that run is stopped, the same command continues it'
complete -c sq -n "__fish_sq_using_subcommand run" -l reuse -d 'Go on from the last run\'s journal, and repeat none of its effects'
complete -c sq -n "__fish_sq_using_subcommand run" -l retry-failed -d 'With --reuse: send again the calls that ended in an error, and keep the rest'
complete -c sq -n "__fish_sq_using_subcommand run" -l no-wait -d 'Exit at a sleep or a signal, with the status `waiting`'
complete -c sq -n "__fish_sq_using_subcommand run" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sq -n "__fish_sq_using_subcommand check" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand check" -l harness -d 'A harness\'s name, or the path of its spec' -r
complete -c sq -n "__fish_sq_using_subcommand check" -l repo -d 'The repository [default: the git root, or else the current folder]' -r -F
complete -c sq -n "__fish_sq_using_subcommand check" -l allow-run -d 'Run these programs, or any, outside the sandbox' -r
complete -c sq -n "__fish_sq_using_subcommand check" -l allow-net -d 'Send HTTP requests to these hosts, or to any' -r
complete -c sq -n "__fish_sq_using_subcommand check" -l allow-write -d 'Write under these paths, or anywhere in the repository but .git and .superqode' -r
complete -c sq -n "__fish_sq_using_subcommand check" -l allow-read -d 'Read under these paths outside the repository' -r
complete -c sq -n "__fish_sq_using_subcommand check" -l allow-env -d 'Read these environment variables, which are journaled, or any' -r
complete -c sq -n "__fish_sq_using_subcommand check" -l allow-secret -d 'Use these variables as secrets, which are never stored; with @HOST, only there' -r
complete -c sq -n "__fish_sq_using_subcommand check" -l allow-mcp -d 'Call these MCP servers or tools, as not replay-safe' -r
complete -c sq -n "__fish_sq_using_subcommand check" -l replay-safe -d 'These requests or commands may be made again: \'METHOD HOST[/PATH]\', with *, or a command\'s first words' -r
complete -c sq -n "__fish_sq_using_subcommand check" -l engine -d 'The interpreter [default: Monty if it is known to run the program rightly, and else CPython]' -r
complete -c sq -n "__fish_sq_using_subcommand check" -l python -d 'The Python for CPython [default: the active virtual environment\'s, the repository\'s .venv, or python3]' -r -F
complete -c sq -n "__fish_sq_using_subcommand check" -l drift -d 'What blocks a run that goes on: a change to a file that it read, to any file, or none [default: the harness\'s]' -r
complete -c sq -n "__fish_sq_using_subcommand check" -l isolation -d 'With `worktree`, the task works on a copy of the repository, and its changes wait for `sq work merge`' -r
complete -c sq -n "__fish_sq_using_subcommand check" -l priority -d 'Workers claim a higher one first: from -1000 to 1000 [default: 0]' -r
complete -c sq -n "__fish_sq_using_subcommand check" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand check" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand check" -l stubs -d 'Print the harness\'s Python stubs, for an editor or a model'
complete -c sq -n "__fish_sq_using_subcommand check" -l module-stub -d 'Print the stub of the module `sq`, to save as sq.pyi for an editor'
complete -c sq -n "__fish_sq_using_subcommand check" -l allow-model -d 'Ask models'
complete -c sq -n "__fish_sq_using_subcommand check" -s A -l allow-all -d 'All of these but secrets, and writing anywhere'
complete -c sq -n "__fish_sq_using_subcommand check" -l send-new-effects -d 'Send a new unsafe call although a recorded one that it may stand for is unused'
complete -c sq -n "__fish_sq_using_subcommand check" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand exec" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand exec" -s c -l code -d 'The code itself' -r
complete -c sq -n "__fish_sq_using_subcommand exec" -l mount -d 'Show the folder HOST as the path VIRTUAL; read-only unless it ends in :rw' -r
complete -c sq -n "__fish_sq_using_subcommand exec" -l env -d 'Put a variable in os.environ' -r
complete -c sq -n "__fish_sq_using_subcommand exec" -l timeout -d 'Seconds for each piece of code' -r
complete -c sq -n "__fish_sq_using_subcommand exec" -l memory -d 'Memory for the code' -r
complete -c sq -n "__fish_sq_using_subcommand exec" -l input -d 'The program\'s variable `input`' -r
complete -c sq -n "__fish_sq_using_subcommand exec" -l arg -d 'One entry of `input`, which is then a dict of strings' -r
complete -c sq -n "__fish_sq_using_subcommand exec" -l session -d 'Keep variables between commands, under this name' -r
complete -c sq -n "__fish_sq_using_subcommand exec" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand exec" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand exec" -l clock -d 'Let the code read the time'
complete -c sq -n "__fish_sq_using_subcommand exec" -l reset -d 'Forget the session\'s variables first'
complete -c sq -n "__fish_sq_using_subcommand exec" -l describe -d 'Print the sandbox\'s description for a model, and run nothing'
complete -c sq -n "__fish_sq_using_subcommand exec" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "create" -d 'Create a WorkOrder with its first task'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "add-task" -d 'Add a task to a draft'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "queue" -d 'Make a draft claimable'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "run" -d 'Run an order\'s tasks until none is ready; exit 1 unless all went well'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "program-run" -d 'Run a program as one of an order\'s tasks, or continue it'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "list" -d 'List orders, newest first'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "status" -d 'Show an order, why it is stuck if it is, and the next command'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "pending" -d 'List what waits for an approval, a signal or the end of a sleep'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "tree" -d 'Show an order\'s tasks, and what each depends on'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "watch" -d 'Follow an order live: tasks, leases, budgets and the latest events'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "logs" -d 'Show what an order\'s programs printed and logged'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "trace" -d 'Show an order\'s calls in order: source line, arguments, duration, size, and how each was answered'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "invocations" -d 'Show an order\'s calls: tool, redacted arguments, time and outcome'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "events" -d 'Show an order\'s events, oldest first'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "programs" -d 'Show an order\'s programs and checkpoints, without their content'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "usage" -d 'Show what an order has used'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "policy" -d 'Show whether an order\'s budget admits more work, now or after some more spend'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "allow" -d 'Let a parked call run, once, with exactly its arguments'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "deny" -d 'Refuse a parked call, which raises PermissionError in the program'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "signal" -d 'Send a signal, which one wait_for(NAME) of the order receives, now or later'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "reconcile" -d 'Say what became of a call whose outcome is unknown'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "fingerprint" -d 'Print the workspace\'s fingerprint, for `reconcile --workspace`'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "retry" -d 'Go on with failed orders in forks, which repeat no effect: by a worker if one is alive, and otherwise here'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "fork" -d 'Run a corrected program in a new order, answering from the old journal so that no effect is repeated'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "pause" -d 'Stop orders at their next call, until `work resume`'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "resume" -d 'Make a paused or blocked order claimable again, with higher limits or budgets if need be'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "cancel" -d 'End orders; a task that is running stops within a second'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "check" -d 'Run an order\'s acceptance tests; exit 2 if one fails'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "prepare" -d 'Make an order\'s patch, and see whether it fits the checkout; exit 2 on a conflict'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "diff" -d 'Print the patch that an order\'s tasks have made'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "evidence" -d 'List or read what a task\'s dependencies left for it, in an order made with --reuse-evidence'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "approve" -d 'Accept an order whose tasks have succeeded, and whose acceptance tests have passed; a patch can then be merged'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "send-back" -d 'Have the implementer do another round, with your comment'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "reject" -d 'End an order as rejected'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "merge" -d 'Apply an approved patch to the checkout\'s files; nothing is staged or committed'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "rollback" -d 'Take a merged patch out of the checkout\'s files, and leave other changes there'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "cleanup" -d 'Remove the worktrees of an order that has ended; its patches stay in the store'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "artifacts" -d 'List an order\'s artifacts'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "artifact-add" -d 'Attach a note, or a reference to a file, to an order'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "worker" -d 'Claim and run tasks until stopped; on SIGTERM, finish the running ones first'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "workers" -d 'List the workers that have used this store'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "recover" -d 'Take back tasks whose worker is dead, or whose lease has run out'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "claim" -d 'Lease a ready task, for a worker of your own'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "heartbeat" -d 'Renew a lease'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "complete" -d 'Report that a leased task has succeeded'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "fail" -d 'Report that a leased task has failed'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "gc" -d 'Remove finished orders, and return their space'
complete -c sq -n "__fish_sq_using_subcommand work; and not __fish_seen_subcommand_from create add-task queue run program-run list status pending tree watch logs trace invocations events programs usage policy allow deny signal reconcile fingerprint retry fork pause resume cancel check prepare diff evidence approve send-back reject merge rollback cleanup artifacts artifact-add worker workers recover claim heartbeat complete fail gc verify" -f -a "verify" -d 'Check the store\'s integrity, its checkpoints\' hashes and its invariants'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l repo -d 'The repository' -r -F
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l task-id -d 'The first task\'s id' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l task-title -d 'The first task\'s title' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l code -d 'Store this program with the task, so that any worker can run it' -r -F
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l input -d 'The program\'s variable `input`' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l arg -d 'One entry of `input`, which is then a dict of strings' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l harness -d 'A name or a path [default: program with --code, else the order\'s or coding]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l role -d 'investigator, implementer, synthesizer, reviewer, tester or custom [default: custom with --code, else implementer]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l risk -d 'What --max-risk is compared with' -r -f -a "auto\t''
low\t''
medium\t''
high\t''
critical\t''"
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l max-attempts -d 'How often a worker may be lost, or report a failure, before the task fails' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l acceptance-test -d 'A command that `work check` runs, without a shell' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l provider -d 'openai, anthropic, ollama, llamacpp, vllm or openai-compatible' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l model -d 'The model\'s name, or PROVIDER/NAME' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l runtime -d 'claude or codex runs that agent; between builtin and pipy the harness decides' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l image -d 'Attach an image to the prompt; up to four' -r -F
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l session -d 'Have the model continue from this session file' -r -F
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l limit -d 'Set one limit: calls, parallel, seconds, compute_seconds, memory, checkpoint, payload, text, workspace_files or workspace_bytes' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l limits -d 'Start from this set of limits, not the harness\'s' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l allow-run -d 'Run these programs, or any, outside the sandbox' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l allow-net -d 'Send HTTP requests to these hosts, or to any' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l allow-write -d 'Write under these paths, or anywhere in the repository but .git and .superqode' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l allow-read -d 'Read under these paths outside the repository' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l allow-env -d 'Read these environment variables, which are journaled, or any' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l allow-secret -d 'Use these variables as secrets, which are never stored; with @HOST, only there' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l allow-mcp -d 'Call these MCP servers or tools, as not replay-safe' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l replay-safe -d 'These requests or commands may be made again: \'METHOD HOST[/PATH]\', with *, or a command\'s first words' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l engine -d 'The interpreter [default: Monty if it is known to run the program rightly, and else CPython]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l python -d 'The Python for CPython [default: the active virtual environment\'s, the repository\'s .venv, or python3]' -r -F
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l drift -d 'What blocks a run that goes on: a change to a file that it read, to any file, or none [default: the harness\'s]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l isolation -d 'With `worktree`, the task works on a copy of the repository, and its changes wait for `sq work merge`' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l priority -d 'Workers claim a higher one first: from -1000 to 1000 [default: 0]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l max-cost -d 'The most US dollars that the order may spend' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l max-tokens -d 'The most model tokens' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l max-seconds -d 'The most seconds, from the order\'s creation' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l max-tool-calls -d 'The most tool calls, retries included' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l max-workers -d 'The most tasks that run at once [default: 1]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l max-risk -d 'The highest risk of a task that may run' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l max-rounds -d 'How often a review or a failed acceptance test sends a model\'s work back [default: 3]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l request-id -d 'The same id returns the same order, and fails if the other arguments differ' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l scope -d 'Share store() and load() with every order of this scope' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l policy -d 'A policy file that applies to this order, on top of the others' -r -F
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l setup -d 'A shell command that makes each worktree ready, such as `npm ci`; it has the network' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l harness-version -d 'A label, recorded with the order' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l queue -d 'Make it claimable at once'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l draft -d 'Leave it open for add-task (the default)'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l allow-model -d 'Ask models'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -s A -l allow-all -d 'All of these but secrets, and writing anywhere'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l send-new-effects -d 'Send a new unsafe call although a recorded one that it may stand for is unused'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -l reuse-evidence -d 'Let each model read the replies and tool outputs of the tasks that it depends on'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from create" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -l task-id -d 'Its id in the order' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -l title -d '[default: its id]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -l depends-on -d 'A task that must succeed first; a program sees its value in `results`' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -l code -d 'Store this program with the task, so that any worker can run it' -r -F
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -l input -d 'The program\'s variable `input`' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -l arg -d 'One entry of `input`, which is then a dict of strings' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -l harness -d 'A name or a path [default: program with --code, else the order\'s or coding]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -l role -d 'investigator, implementer, synthesizer, reviewer, tester or custom [default: custom with --code, else implementer]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -l risk -d 'What --max-risk is compared with' -r -f -a "auto\t''
low\t''
medium\t''
high\t''
critical\t''"
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -l max-attempts -d 'How often a worker may be lost, or report a failure, before the task fails' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -l acceptance-test -d 'A command that `work check` runs, without a shell' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -l provider -d 'openai, anthropic, ollama, llamacpp, vllm or openai-compatible' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -l model -d 'The model\'s name, or PROVIDER/NAME' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -l runtime -d 'claude or codex runs that agent; between builtin and pipy the harness decides' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -l image -d 'Attach an image to the prompt; up to four' -r -F
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -l session -d 'Have the model continue from this session file' -r -F
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -l limit -d 'Set one limit: calls, parallel, seconds, compute_seconds, memory, checkpoint, payload, text, workspace_files or workspace_bytes' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -l limits -d 'Start from this set of limits, not the harness\'s' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -l allow-run -d 'Run these programs, or any, outside the sandbox' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -l allow-net -d 'Send HTTP requests to these hosts, or to any' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -l allow-write -d 'Write under these paths, or anywhere in the repository but .git and .superqode' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -l allow-read -d 'Read under these paths outside the repository' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -l allow-env -d 'Read these environment variables, which are journaled, or any' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -l allow-secret -d 'Use these variables as secrets, which are never stored; with @HOST, only there' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -l allow-mcp -d 'Call these MCP servers or tools, as not replay-safe' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -l replay-safe -d 'These requests or commands may be made again: \'METHOD HOST[/PATH]\', with *, or a command\'s first words' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -l engine -d 'The interpreter [default: Monty if it is known to run the program rightly, and else CPython]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -l python -d 'The Python for CPython [default: the active virtual environment\'s, the repository\'s .venv, or python3]' -r -F
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -l drift -d 'What blocks a run that goes on: a change to a file that it read, to any file, or none [default: the harness\'s]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -l isolation -d 'With `worktree`, the task works on a copy of the repository, and its changes wait for `sq work merge`' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -l priority -d 'Workers claim a higher one first: from -1000 to 1000 [default: 0]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -l allow-model -d 'Ask models'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -s A -l allow-all -d 'All of these but secrets, and writing anywhere'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -l send-new-effects -d 'Send a new unsafe call although a recorded one that it may stand for is unused'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from add-task" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from queue" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from queue" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from queue" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from queue" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from run" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from run" -l worker -d 'This worker\'s name' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from run" -l session -d 'Have the model continue from this session file' -r -F
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from run" -l max-tasks -d 'Stop after this many tasks; 0 is no limit' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from run" -l lease -d 'Seconds for which another machine waits before it takes over a task that has gone silent' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from run" -l repo -d 'Where this machine has the orders\' repository' -r -F
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from run" -l provider -d 'openai, anthropic, ollama, llamacpp, vllm or openai-compatible' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from run" -l model -d 'The model\'s name, or PROVIDER/NAME' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from run" -l runtime -d 'claude or codex runs that agent; between builtin and pipy the harness decides' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from run" -l isolation -d 'Where tasks work. With `auto`, models work in worktrees if one of the order\'s can write, and programs in the repository' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from run" -l sandbox -d 'Tasks run on this machine, so any other sandbox is refused' -r -f -a "local\t''
none\t''"
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from run" -l ceiling -d 'Leave tasks that are granted more than this, written as after --allow-: run=git,net; with no value, nothing' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from run" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from run" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from run" -l retry -d 'After a passing fault, such as a rate limit, try again if attempts are left (the default)'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from run" -l no-retry -d 'Block at once instead'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from run" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from program-run" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from program-run" -l code -d 'The program [default: the one stored with the task]' -r -F
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from program-run" -l program-id -d 'The program\'s name in the task [default: primary]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from program-run" -l task -d 'Which task [default: the first that is ready]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from program-run" -l input -d 'The program\'s variable `input`' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from program-run" -l arg -d 'One entry of `input`, which is then a dict of strings' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from program-run" -l limit -d 'Set one limit: calls, parallel, seconds, compute_seconds, memory, checkpoint, payload, text, workspace_files or workspace_bytes' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from program-run" -l limits -d 'Start from this set of limits, not the harness\'s' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from program-run" -l allow-run -d 'Run these programs, or any, outside the sandbox' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from program-run" -l allow-net -d 'Send HTTP requests to these hosts, or to any' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from program-run" -l allow-write -d 'Write under these paths, or anywhere in the repository but .git and .superqode' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from program-run" -l allow-read -d 'Read under these paths outside the repository' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from program-run" -l allow-env -d 'Read these environment variables, which are journaled, or any' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from program-run" -l allow-secret -d 'Use these variables as secrets, which are never stored; with @HOST, only there' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from program-run" -l allow-mcp -d 'Call these MCP servers or tools, as not replay-safe' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from program-run" -l replay-safe -d 'These requests or commands may be made again: \'METHOD HOST[/PATH]\', with *, or a command\'s first words' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from program-run" -l engine -d 'The interpreter [default: Monty if it is known to run the program rightly, and else CPython]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from program-run" -l python -d 'The Python for CPython [default: the active virtual environment\'s, the repository\'s .venv, or python3]' -r -F
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from program-run" -l drift -d 'What blocks a run that goes on: a change to a file that it read, to any file, or none [default: the harness\'s]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from program-run" -l isolation -d 'With `worktree`, the task works on a copy of the repository, and its changes wait for `sq work merge`' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from program-run" -l priority -d 'Workers claim a higher one first: from -1000 to 1000 [default: 0]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from program-run" -l worker -d 'This worker\'s name' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from program-run" -l lease -d 'Seconds for which another machine waits before it takes over a run that has gone silent' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from program-run" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from program-run" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from program-run" -l allow-model -d 'Ask models'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from program-run" -s A -l allow-all -d 'All of these but secrets, and writing anywhere'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from program-run" -l send-new-effects -d 'Send a new unsafe call although a recorded one that it may stand for is unused'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from program-run" -l fresh -d 'Start under another --program-id although that repeats the earlier program\'s effects'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from program-run" -l no-wait -d 'Exit at a sleep or a signal, with the status `waiting`'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from program-run" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from list" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from list" -l status -d 'Only those with this status' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from list" -l since -d 'Only those made within this time, such as 12h, or since this date or moment' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from list" -l limit -d 'Only the newest N' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from list" -l schedule -d 'Only the runs of this schedule' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from list" -l search -d 'Only those with this in their id, their --id or their goal' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from list" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from list" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from list" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from status" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from status" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from status" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from status" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from pending" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from pending" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from pending" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from pending" -l all -d 'Also all else that needs a person: what is blocked, paused, overdue, half done or left with no worker, and patches to decide on'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from pending" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from tree" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from tree" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from tree" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from tree" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from watch" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from watch" -l interval -d 'Between two looks' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from watch" -l events -d 'How many events to show' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from watch" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from watch" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from watch" -l follow -d 'Go on until every task has ended (the default, except with --json)'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from watch" -l once -d 'Look once'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from watch" -l clear -d 'Redraw in place (the default on a terminal)'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from watch" -l no-clear -d 'Print each view below the last'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from watch" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from logs" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from logs" -l task -d 'Only this task\'s' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from logs" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from logs" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from logs" -s f -l follow -d 'Go on until every task has ended or is blocked'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from logs" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from trace" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from trace" -l task -d 'Only this task\'s' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from trace" -l html -d 'Also write a self-contained page, with the program beside a timeline' -r -F
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from trace" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from trace" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from trace" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from invocations" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from invocations" -l task -d 'Only this task\'s' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from invocations" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from invocations" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from invocations" -l open -d 'Only those that are not settled'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from invocations" -l failed -d 'Only those that ended in an error, such as a 500 or a denial'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from invocations" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from events" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from events" -l limit -d 'Only the newest N, or the next N after --after-sequence' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from events" -l after-sequence -d 'Only those after this one' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from events" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from events" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from events" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from programs" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from programs" -l task -d 'Only this task\'s' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from programs" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from programs" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from programs" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from usage" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from usage" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from usage" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from usage" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from policy" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from policy" -l phase -d 'Admission needs room under each cap; completion only needs the caps to have held' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from policy" -l task -d 'Also judge this task\'s risk' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from policy" -l risk -d 'Suppose that the task had this risk' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from policy" -l add-cost -d 'Suppose this many more US dollars' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from policy" -l add-tokens -d 'Suppose this many more tokens' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from policy" -l add-tool-calls -d 'Suppose this many more tool calls' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from policy" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from policy" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from policy" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from allow" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from allow" -l actor -d 'Who allows it' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from allow" -l reason -d 'Why; it is recorded' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from allow" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from allow" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from allow" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from deny" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from deny" -l actor -d 'Who refuses it' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from deny" -l reason -d 'Why; the program sees it' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from deny" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from deny" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from deny" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from signal" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from signal" -l data -d 'What wait_for returns' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from signal" -l actor -d 'Who sends it' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from signal" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from signal" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from signal" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from reconcile" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from reconcile" -l actor -d 'Who found out' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from reconcile" -l reason -d 'How they know' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from reconcile" -l results -d 'Many calls, all or none: a JSON line each, with `invocation_id`, and `output`, `value` or `allow_retry`' -r -F
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from reconcile" -l output -d 'It happened, and returned this: a tool\'s text or JSON, a command\'s output, or a reply\'s body' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from reconcile" -l result -d 'It happened, with this result: {"value": {"success": true, "output": "..."}}' -r -F
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from reconcile" -l workspace -d 'The workspace that goes with the result, as `work fingerprint` prints it' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from reconcile" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from reconcile" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from reconcile" -l all-open -d 'With --allow-retry: every open call that --results does not name'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from reconcile" -l as-text -d 'Take --output as plain text, although the program reads structured content'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from reconcile" -l allow-retry -d 'It did not happen, so it may be sent once more'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from reconcile" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fingerprint" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fingerprint" -l repo -d 'The repository [default: the git root, or else the current folder]' -r -F
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fingerprint" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fingerprint" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fingerprint" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from retry" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from retry" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from retry" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from retry" -l retry-failed -d 'Also send again the unsafe calls that ended in an error, and ask again for what was denied or timed out'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from retry" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fork" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fork" -l task -d 'Which task [default: the one that failed or is blocked]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fork" -l code -d 'The corrected program [default: the stored one]' -r -F
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fork" -l input -d 'The program\'s variable `input`' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fork" -l arg -d 'One entry of `input`, which is then a dict of strings' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fork" -l from-call -d 'Run call N and all after it afresh, effects included' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fork" -l limit -d 'Set one limit: calls, parallel, seconds, compute_seconds, memory, checkpoint, payload, text, workspace_files or workspace_bytes' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fork" -l limits -d 'Start from this set of limits, not the harness\'s' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fork" -l allow-run -d 'Run these programs, or any, outside the sandbox' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fork" -l allow-net -d 'Send HTTP requests to these hosts, or to any' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fork" -l allow-write -d 'Write under these paths, or anywhere in the repository but .git and .superqode' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fork" -l allow-read -d 'Read under these paths outside the repository' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fork" -l allow-env -d 'Read these environment variables, which are journaled, or any' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fork" -l allow-secret -d 'Use these variables as secrets, which are never stored; with @HOST, only there' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fork" -l allow-mcp -d 'Call these MCP servers or tools, as not replay-safe' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fork" -l replay-safe -d 'These requests or commands may be made again: \'METHOD HOST[/PATH]\', with *, or a command\'s first words' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fork" -l engine -d 'The interpreter [default: Monty if it is known to run the program rightly, and else CPython]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fork" -l python -d 'The Python for CPython [default: the active virtual environment\'s, the repository\'s .venv, or python3]' -r -F
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fork" -l drift -d 'What blocks a run that goes on: a change to a file that it read, to any file, or none [default: the harness\'s]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fork" -l isolation -d 'With `worktree`, the task works on a copy of the repository, and its changes wait for `sq work merge`' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fork" -l priority -d 'Workers claim a higher one first: from -1000 to 1000 [default: 0]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fork" -l lease -d 'Seconds for which another machine waits before it takes over a run that has gone silent' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fork" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fork" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fork" -l dry-run -d 'Dispatch nothing; show what would be reused, and the first call that would run'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fork" -l allow-model -d 'Ask models'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fork" -s A -l allow-all -d 'All of these but secrets, and writing anywhere'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fork" -l send-new-effects -d 'Send a new unsafe call although a recorded one that it may stand for is unused'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fork" -l no-wait -d 'Exit at a sleep or a signal, with the status `waiting`'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fork" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from pause" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from pause" -l actor -d 'Who decides' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from pause" -l reason -d 'Why; it is recorded' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from pause" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from pause" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from pause" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from resume" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from resume" -l task -d 'Only this task' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from resume" -l actor -d 'Who resumes it' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from resume" -l setup -d 'Make worktrees ready with this command from now on' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from resume" -l reason -d 'Why; it is recorded' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from resume" -l limit -d 'Set one limit: calls, parallel, seconds, compute_seconds, memory, checkpoint, payload, text, workspace_files or workspace_bytes' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from resume" -l limits -d 'Start from this set of limits, not the harness\'s' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from resume" -l allow-run -d 'Run these programs, or any, outside the sandbox' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from resume" -l allow-net -d 'Send HTTP requests to these hosts, or to any' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from resume" -l allow-write -d 'Write under these paths, or anywhere in the repository but .git and .superqode' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from resume" -l allow-read -d 'Read under these paths outside the repository' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from resume" -l allow-env -d 'Read these environment variables, which are journaled, or any' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from resume" -l allow-secret -d 'Use these variables as secrets, which are never stored; with @HOST, only there' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from resume" -l allow-mcp -d 'Call these MCP servers or tools, as not replay-safe' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from resume" -l replay-safe -d 'These requests or commands may be made again: \'METHOD HOST[/PATH]\', with *, or a command\'s first words' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from resume" -l engine -d 'The interpreter [default: Monty if it is known to run the program rightly, and else CPython]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from resume" -l python -d 'The Python for CPython [default: the active virtual environment\'s, the repository\'s .venv, or python3]' -r -F
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from resume" -l drift -d 'What blocks a run that goes on: a change to a file that it read, to any file, or none [default: the harness\'s]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from resume" -l isolation -d 'With `worktree`, the task works on a copy of the repository, and its changes wait for `sq work merge`' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from resume" -l priority -d 'Workers claim a higher one first: from -1000 to 1000 [default: 0]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from resume" -l max-cost -d 'The most US dollars that the order may spend' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from resume" -l max-tokens -d 'The most model tokens' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from resume" -l max-seconds -d 'The most seconds, from the order\'s creation' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from resume" -l max-tool-calls -d 'The most tool calls, retries included' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from resume" -l max-workers -d 'The most tasks that run at once [default: 1]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from resume" -l max-risk -d 'The highest risk of a task that may run' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from resume" -l max-rounds -d 'How often a review or a failed acceptance test sends a model\'s work back [default: 3]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from resume" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from resume" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from resume" -l accept-drift -d 'Go on in spite of what the block named; a program keeps what it has already read'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from resume" -l no-spend-caps -d 'Remove the token and cost caps, which cannot hold once some spend is unknown'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from resume" -l allow-model -d 'Ask models'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from resume" -s A -l allow-all -d 'All of these but secrets, and writing anywhere'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from resume" -l send-new-effects -d 'Send a new unsafe call although a recorded one that it may stand for is unused'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from resume" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from cancel" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from cancel" -l actor -d 'Who decides' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from cancel" -l reason -d 'Why; it is recorded' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from cancel" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from cancel" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from cancel" -l cleanup -d 'First raise KeyboardInterrupt in each program that has begun, and let its `finally` blocks run'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from cancel" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from check" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from check" -l repo -d 'Where this machine has the order\'s repository' -r -F
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from check" -l timeout -d 'For each command' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from check" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from check" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from check" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from prepare" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from prepare" -l repo -d 'Where this machine has the order\'s repository' -r -F
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from prepare" -l actor -d 'Who prepares it' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from prepare" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from prepare" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from prepare" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from diff" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from diff" -l repo -d 'Where this machine has the order\'s repository' -r -F
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from diff" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from diff" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from diff" -l stat -d 'Only a line for each file'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from diff" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from evidence" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from evidence" -l task -d 'The task that would read it' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from evidence" -l read -d 'Print the text behind this reference' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from evidence" -l offset -d 'From this character on' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from evidence" -l limit -d 'This many characters' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from evidence" -l workspace -d 'The files against which it is current or stale [default: the order\'s repository]' -r -F
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from evidence" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from evidence" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from evidence" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from approve" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from approve" -l repo -d 'Where this machine has the order\'s repository' -r -F
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from approve" -l actor -d 'Who decides' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from approve" -l reason -d 'Why; it is recorded' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from approve" -l candidate-digest -d 'Refuse unless the patch has this SHA-256' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from approve" -l candidate-id -d 'Refuse unless this is the candidate that `prepare` last made' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from approve" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from approve" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from approve" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from send-back" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from send-back" -l repo -d 'Where this machine has the order\'s repository' -r -F
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from send-back" -l comment -d 'What should change; the latest objections and failed tests go with it' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from send-back" -l actor -d 'Who sends it back' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from send-back" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from send-back" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from send-back" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from reject" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from reject" -l actor -d 'Who decides' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from reject" -l reason -d 'Why; it is recorded' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from reject" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from reject" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from reject" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from merge" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from merge" -l repo -d 'Where this machine has the order\'s repository' -r -F
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from merge" -l actor -d 'Who merges it' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from merge" -l branch -d 'Commit the patch to this new branch, and leave the checkout alone' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from merge" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from merge" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from merge" -l cleanup -d 'Remove the order\'s worktrees afterwards'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from merge" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from rollback" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from rollback" -l repo -d 'Where this machine has the order\'s repository' -r -F
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from rollback" -l actor -d 'Who decides' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from rollback" -l reason -d 'Why; it is recorded' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from rollback" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from rollback" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from rollback" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from cleanup" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from cleanup" -l repo -d 'Where this machine has the order\'s repository' -r -F
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from cleanup" -l actor -d 'Who removes them' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from cleanup" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from cleanup" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from cleanup" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from artifacts" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from artifacts" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from artifacts" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from artifacts" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from artifact-add" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from artifact-add" -l kind -d 'Any word' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from artifact-add" -l task -d 'The task that it belongs to' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from artifact-add" -l path -d 'Where the thing is; it is not read' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from artifact-add" -l content -d 'The text itself' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from artifact-add" -l digest -d 'The thing\'s digest' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from artifact-add" -l actor -d 'Who attaches it' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from artifact-add" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from artifact-add" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from artifact-add" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from worker" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from worker" -l id -d 'This worker\'s name' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from worker" -l concurrency -d 'How many tasks run at once' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from worker" -l poll -d 'How long an idle worker waits before it looks again, if nothing wakes it' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from worker" -l stale-after -d 'Also take over tasks with no heartbeat for this long, whatever their lease' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from worker" -l notify -d 'Run this shell command, with JSON on stdin, for each notice of an order that needs a person' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from worker" -l log-format -d 'How the log on stderr is written' -r -f -a "text\t''
json\t''"
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from worker" -l max-tasks -d 'Stop after this many tasks; 0 is no limit' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from worker" -l lease -d 'Seconds for which another machine waits before it takes over a task that has gone silent' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from worker" -l repo -d 'Where this machine has the orders\' repository' -r -F
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from worker" -l provider -d 'openai, anthropic, ollama, llamacpp, vllm or openai-compatible' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from worker" -l model -d 'The model\'s name, or PROVIDER/NAME' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from worker" -l runtime -d 'claude or codex runs that agent; between builtin and pipy the harness decides' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from worker" -l isolation -d 'Where tasks work. With `auto`, models work in worktrees if one of the order\'s can write, and programs in the repository' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from worker" -l sandbox -d 'Tasks run on this machine, so any other sandbox is refused' -r -f -a "local\t''
none\t''"
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from worker" -l ceiling -d 'Leave tasks that are granted more than this, written as after --allow-: run=git,net; with no value, nothing' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from worker" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from worker" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from worker" -l once -d 'Exit when nothing more can be claimed'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from worker" -l retry -d 'After a passing fault, such as a rate limit, try again if attempts are left (the default)'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from worker" -l no-retry -d 'Block at once instead'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from worker" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from workers" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from workers" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from workers" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from workers" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from recover" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from recover" -l stale-after -d 'Also take those with no heartbeat for this long, whatever their lease' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from recover" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from recover" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from recover" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from claim" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from claim" -l worker -d 'The worker\'s name' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from claim" -l lease -d 'For how long' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from claim" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from claim" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from claim" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from heartbeat" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from heartbeat" -l worker -d 'The worker that holds it' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from heartbeat" -l attempt -d 'Refuse unless the task is still in this attempt' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from heartbeat" -l lease -d 'For how long from now' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from heartbeat" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from heartbeat" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from heartbeat" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from complete" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from complete" -l worker -d 'The worker that holds it' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from complete" -l attempt -d 'Refuse unless the task is still in this attempt' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from complete" -l run-id -d 'A label, recorded with the task' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from complete" -l session-id -d 'A label, recorded with the task' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from complete" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from complete" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from complete" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fail" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fail" -l worker -d 'The worker that holds it' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fail" -l attempt -d 'Refuse unless the task is still in this attempt' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fail" -l error -d 'What went wrong' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fail" -l run-id -d 'A label, recorded with the task' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fail" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fail" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fail" -l retry -d 'Try again if attempts are left (the default)'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fail" -l no-retry -d 'Fail for good'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from fail" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from gc" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from gc" -l older-than -d 'Only those that ended longer ago than this, such as 30d, 12h or 0s' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from gc" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from gc" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from gc" -l unreviewed -d 'Also those that succeeded and only await a review, unless they hold a patch'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from gc" -l dry-run -d 'Only list them'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from gc" -l shrink -d 'Also give the space back to the system, which locks the store while it is rewritten'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from gc" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from verify" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from verify" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from verify" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand work; and __fish_seen_subcommand_from verify" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand schedule; and not __fish_seen_subcommand_from add list run pause resume remove" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and not __fish_seen_subcommand_from add list run pause resume remove" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand schedule; and not __fish_seen_subcommand_from add list run pause resume remove" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand schedule; and not __fish_seen_subcommand_from add list run pause resume remove" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand schedule; and not __fish_seen_subcommand_from add list run pause resume remove" -f -a "add" -d 'Have workers run a program at set times; the program is stored as it is now'
complete -c sq -n "__fish_sq_using_subcommand schedule; and not __fish_seen_subcommand_from add list run pause resume remove" -f -a "list" -d 'List schedules, with the next time and the last outcome'
complete -c sq -n "__fish_sq_using_subcommand schedule; and not __fish_seen_subcommand_from add list run pause resume remove" -f -a "run" -d 'Run a schedule\'s program now: by a worker if one is alive, and otherwise here'
complete -c sq -n "__fish_sq_using_subcommand schedule; and not __fish_seen_subcommand_from add list run pause resume remove" -f -a "pause" -d 'Stop a schedule from starting runs'
complete -c sq -n "__fish_sq_using_subcommand schedule; and not __fish_seen_subcommand_from add list run pause resume remove" -f -a "resume" -d 'Let a paused schedule go on with its next tick'
complete -c sq -n "__fish_sq_using_subcommand schedule; and not __fish_seen_subcommand_from add list run pause resume remove" -f -a "remove" -d 'Remove a schedule; its runs stay'
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l input -d 'The program\'s variable `input`' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l arg -d 'One entry of `input`, which is then a dict of strings' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l harness -d 'A harness\'s name, or the path of its spec' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l repo -d 'The repository [default: the git root, or else the current folder]' -r -F
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l limit -d 'Set one limit: calls, parallel, seconds, compute_seconds, memory, checkpoint, payload, text, workspace_files or workspace_bytes' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l limits -d 'Start from this set of limits, not the harness\'s' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l allow-run -d 'Run these programs, or any, outside the sandbox' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l allow-net -d 'Send HTTP requests to these hosts, or to any' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l allow-write -d 'Write under these paths, or anywhere in the repository but .git and .superqode' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l allow-read -d 'Read under these paths outside the repository' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l allow-env -d 'Read these environment variables, which are journaled, or any' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l allow-secret -d 'Use these variables as secrets, which are never stored; with @HOST, only there' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l allow-mcp -d 'Call these MCP servers or tools, as not replay-safe' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l replay-safe -d 'These requests or commands may be made again: \'METHOD HOST[/PATH]\', with *, or a command\'s first words' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l engine -d 'The interpreter [default: Monty if it is known to run the program rightly, and else CPython]' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l python -d 'The Python for CPython [default: the active virtual environment\'s, the repository\'s .venv, or python3]' -r -F
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l drift -d 'What blocks a run that goes on: a change to a file that it read, to any file, or none [default: the harness\'s]' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l isolation -d 'With `worktree`, the task works on a copy of the repository, and its changes wait for `sq work merge`' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l priority -d 'Workers claim a higher one first: from -1000 to 1000 [default: 0]' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l max-cost -d 'The most US dollars that the order may spend' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l max-tokens -d 'The most model tokens' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l max-seconds -d 'The most seconds, from the order\'s creation' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l max-tool-calls -d 'The most tool calls, retries included' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l max-workers -d 'The most tasks that run at once [default: 1]' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l max-risk -d 'The highest risk of a task that may run' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l max-rounds -d 'How often a review or a failed acceptance test sends a model\'s work back [default: 3]' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l scope -d 'Share store() and load() with every order of this scope' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l cron -d 'Minute, hour, day, month and weekday, such as \'30 2 * * MON-FRI\'' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l tz -d 'The time zone of --cron, such as Europe/Berlin [default: this machine\'s]' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l every -d 'An interval, such as 10m' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l overlap -d 'What becomes of a tick while the run before it is still going' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l on-failure -d 'After a failure that had effects, whether the next tick finishes that run first, or starts from the top' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l allow-model -d 'Ask models'
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -s A -l allow-all -d 'All of these but secrets, and writing anywhere'
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l send-new-effects -d 'Send a new unsafe call although a recorded one that it may stand for is unused'
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l check -d 'Run `sq check` first'
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -l replace -d 'Take the place of the schedule of this name, as after a change to the program'
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from add" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from list" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from list" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from list" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from list" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from run" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from run" -l at -d 'Run it for this past tick, such as 2026-03-01T02:30 in the schedule\'s zone, which the program has as sq.scheduled_at' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from run" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from run" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from run" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from pause" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from pause" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from pause" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from pause" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from resume" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from resume" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from resume" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from resume" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from remove" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from remove" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from remove" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand schedule; and __fish_seen_subcommand_from remove" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand rate; and not __fish_seen_subcommand_from set list remove" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand rate; and not __fish_seen_subcommand_from set list remove" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand rate; and not __fish_seen_subcommand_from set list remove" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand rate; and not __fish_seen_subcommand_from set list remove" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand rate; and not __fish_seen_subcommand_from set list remove" -f -a "set" -d 'Limit the requests to a host or a model, in place of any limit that it has'
complete -c sq -n "__fish_sq_using_subcommand rate; and not __fish_seen_subcommand_from set list remove" -f -a "list" -d 'List the limits'
complete -c sq -n "__fish_sq_using_subcommand rate; and not __fish_seen_subcommand_from set list remove" -f -a "remove" -d 'Lift a limit'
complete -c sq -n "__fish_sq_using_subcommand rate; and __fish_seen_subcommand_from set" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand rate; and __fish_seen_subcommand_from set" -l in-flight -d 'The most requests that may be under way at once' -r
complete -c sq -n "__fish_sq_using_subcommand rate; and __fish_seen_subcommand_from set" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand rate; and __fish_seen_subcommand_from set" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand rate; and __fish_seen_subcommand_from set" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand rate; and __fish_seen_subcommand_from list" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand rate; and __fish_seen_subcommand_from list" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand rate; and __fish_seen_subcommand_from list" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand rate; and __fish_seen_subcommand_from list" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand rate; and __fish_seen_subcommand_from remove" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand rate; and __fish_seen_subcommand_from remove" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand rate; and __fish_seen_subcommand_from remove" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand rate; and __fish_seen_subcommand_from remove" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand serve" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand serve" -l listen -d 'An address and a port, or a port on this machine alone' -r
complete -c sq -n "__fish_sq_using_subcommand serve" -l url -d 'Where people reach it, if that is a proxy: https://sq.example.com' -r
complete -c sq -n "__fish_sq_using_subcommand serve" -l allow-host -d 'Another name that it answers to, besides localhost and that of --url' -r
complete -c sq -n "__fish_sq_using_subcommand serve" -l id -d 'This worker\'s name' -r
complete -c sq -n "__fish_sq_using_subcommand serve" -l poll -d 'How long an idle worker waits before it looks again, if nothing wakes it' -r
complete -c sq -n "__fish_sq_using_subcommand serve" -l stale-after -d 'Also take over tasks with no heartbeat for this long, whatever their lease' -r
complete -c sq -n "__fish_sq_using_subcommand serve" -l notify -d 'Run this shell command, with JSON on stdin, for each notice of an order that needs a person' -r
complete -c sq -n "__fish_sq_using_subcommand serve" -l log-format -d 'How the log on stderr is written' -r -f -a "text\t''
json\t''"
complete -c sq -n "__fish_sq_using_subcommand serve" -l max-tasks -d 'Stop after this many tasks; 0 is no limit' -r
complete -c sq -n "__fish_sq_using_subcommand serve" -l lease -d 'Seconds for which another machine waits before it takes over a task that has gone silent' -r
complete -c sq -n "__fish_sq_using_subcommand serve" -l repo -d 'Where this machine has the orders\' repository' -r -F
complete -c sq -n "__fish_sq_using_subcommand serve" -l provider -d 'openai, anthropic, ollama, llamacpp, vllm or openai-compatible' -r
complete -c sq -n "__fish_sq_using_subcommand serve" -l model -d 'The model\'s name, or PROVIDER/NAME' -r
complete -c sq -n "__fish_sq_using_subcommand serve" -l runtime -d 'claude or codex runs that agent; between builtin and pipy the harness decides' -r
complete -c sq -n "__fish_sq_using_subcommand serve" -l isolation -d 'Where tasks work. With `auto`, models work in worktrees if one of the order\'s can write, and programs in the repository' -r
complete -c sq -n "__fish_sq_using_subcommand serve" -l sandbox -d 'Tasks run on this machine, so any other sandbox is refused' -r -f -a "local\t''
none\t''"
complete -c sq -n "__fish_sq_using_subcommand serve" -l ceiling -d 'Leave tasks that are granted more than this, written as after --allow-: run=git,net; with no value, nothing' -r
complete -c sq -n "__fish_sq_using_subcommand serve" -l concurrency -d 'How many tasks run at once' -r
complete -c sq -n "__fish_sq_using_subcommand serve" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand serve" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand serve" -l no-worker -d 'Leave all work to other workers'
complete -c sq -n "__fish_sq_using_subcommand serve" -l retry -d 'After a passing fault, such as a rate limit, try again if attempts are left (the default)'
complete -c sq -n "__fish_sq_using_subcommand serve" -l no-retry -d 'Block at once instead'
complete -c sq -n "__fish_sq_using_subcommand serve" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand token; and not __fish_seen_subcommand_from add list remove" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand token; and not __fish_seen_subcommand_from add list remove" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand token; and not __fish_seen_subcommand_from add list remove" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand token; and not __fish_seen_subcommand_from add list remove" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand token; and not __fish_seen_subcommand_from add list remove" -f -a "add" -d 'Make a token, and show it once'
complete -c sq -n "__fish_sq_using_subcommand token; and not __fish_seen_subcommand_from add list remove" -f -a "list" -d 'List who has a token'
complete -c sq -n "__fish_sq_using_subcommand token; and not __fish_seen_subcommand_from add list remove" -f -a "remove" -d 'Revoke a token at once, with its sessions'
complete -c sq -n "__fish_sq_using_subcommand token; and __fish_seen_subcommand_from add" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand token; and __fish_seen_subcommand_from add" -l role -d 'A viewer changes nothing' -r
complete -c sq -n "__fish_sq_using_subcommand token; and __fish_seen_subcommand_from add" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand token; and __fish_seen_subcommand_from add" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand token; and __fish_seen_subcommand_from add" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand token; and __fish_seen_subcommand_from list" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand token; and __fish_seen_subcommand_from list" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand token; and __fish_seen_subcommand_from list" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand token; and __fish_seen_subcommand_from list" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand token; and __fish_seen_subcommand_from remove" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand token; and __fish_seen_subcommand_from remove" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand token; and __fish_seen_subcommand_from remove" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand token; and __fish_seen_subcommand_from remove" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand webhook; and not __fish_seen_subcommand_from add list remove" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand webhook; and not __fish_seen_subcommand_from add list remove" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand webhook; and not __fish_seen_subcommand_from add list remove" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand webhook; and not __fish_seen_subcommand_from add list remove" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand webhook; and not __fish_seen_subcommand_from add list remove" -f -a "add" -d 'Have a signed POST to /hooks/NAME start a program, with its JSON as the input; the program is stored as it is now'
complete -c sq -n "__fish_sq_using_subcommand webhook; and not __fish_seen_subcommand_from add list remove" -f -a "list" -d 'List webhooks'
complete -c sq -n "__fish_sq_using_subcommand webhook; and not __fish_seen_subcommand_from add list remove" -f -a "remove" -d 'Remove a webhook; its runs stay'
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -l input -d 'The program\'s variable `input`' -r
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -l arg -d 'One entry of `input`, which is then a dict of strings' -r
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -l harness -d 'A harness\'s name, or the path of its spec' -r
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -l repo -d 'The repository [default: the git root, or else the current folder]' -r -F
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -l limit -d 'Set one limit: calls, parallel, seconds, compute_seconds, memory, checkpoint, payload, text, workspace_files or workspace_bytes' -r
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -l limits -d 'Start from this set of limits, not the harness\'s' -r
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -l allow-run -d 'Run these programs, or any, outside the sandbox' -r
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -l allow-net -d 'Send HTTP requests to these hosts, or to any' -r
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -l allow-write -d 'Write under these paths, or anywhere in the repository but .git and .superqode' -r
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -l allow-read -d 'Read under these paths outside the repository' -r
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -l allow-env -d 'Read these environment variables, which are journaled, or any' -r
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -l allow-secret -d 'Use these variables as secrets, which are never stored; with @HOST, only there' -r
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -l allow-mcp -d 'Call these MCP servers or tools, as not replay-safe' -r
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -l replay-safe -d 'These requests or commands may be made again: \'METHOD HOST[/PATH]\', with *, or a command\'s first words' -r
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -l engine -d 'The interpreter [default: Monty if it is known to run the program rightly, and else CPython]' -r
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -l python -d 'The Python for CPython [default: the active virtual environment\'s, the repository\'s .venv, or python3]' -r -F
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -l drift -d 'What blocks a run that goes on: a change to a file that it read, to any file, or none [default: the harness\'s]' -r
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -l isolation -d 'With `worktree`, the task works on a copy of the repository, and its changes wait for `sq work merge`' -r
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -l priority -d 'Workers claim a higher one first: from -1000 to 1000 [default: 0]' -r
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -l max-cost -d 'The most US dollars that the order may spend' -r
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -l max-tokens -d 'The most model tokens' -r
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -l max-seconds -d 'The most seconds, from the order\'s creation' -r
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -l max-tool-calls -d 'The most tool calls, retries included' -r
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -l max-workers -d 'The most tasks that run at once [default: 1]' -r
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -l max-risk -d 'The highest risk of a task that may run' -r
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -l max-rounds -d 'How often a review or a failed acceptance test sends a model\'s work back [default: 3]' -r
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -l scope -d 'Share store() and load() with every order of this scope' -r
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -l secret -d 'The server\'s variable that holds the shared secret' -r
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -l id-from -d 'The field of the JSON that is the run\'s --id, such as release.tag_name' -r
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -l signal -d 'Start nothing, and send the JSON as this signal to the run with that id' -r
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -l allow-model -d 'Ask models'
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -s A -l allow-all -d 'All of these but secrets, and writing anywhere'
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -l send-new-effects -d 'Send a new unsafe call although a recorded one that it may stand for is unused'
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -l check -d 'Run `sq check` first'
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -l replace -d 'Take the place of the webhook of this name, as after a change to the program'
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from add" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from list" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from list" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from list" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from list" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from remove" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from remove" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from remove" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand webhook; and __fish_seen_subcommand_from remove" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand eval; and not __fish_seen_subcommand_from run list show compare" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand eval; and not __fish_seen_subcommand_from run list show compare" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand eval; and not __fish_seen_subcommand_from run list show compare" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand eval; and not __fish_seen_subcommand_from run list show compare" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand eval; and not __fish_seen_subcommand_from run list show compare" -f -a "run" -d 'Ask models a file\'s cases, and score them; if it is killed, the same command continues'
complete -c sq -n "__fish_sq_using_subcommand eval; and not __fish_seen_subcommand_from run list show compare" -f -a "list" -d 'List evaluations, newest first'
complete -c sq -n "__fish_sq_using_subcommand eval; and not __fish_seen_subcommand_from run list show compare" -f -a "show" -d 'Show an evaluation\'s scores, and each case\'s prompt, reply and grade'
complete -c sq -n "__fish_sq_using_subcommand eval; and not __fish_seen_subcommand_from run list show compare" -f -a "compare" -d 'Compare two evaluations case by case'
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from run" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from run" -l spec -d 'A harness, for cases that need tools; give several to compare them' -r -F
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from run" -l concurrency -d 'How many cases run at once' -r
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from run" -l working-dir -d 'The folder of which each case with tools gets a copy [default: the git root, or else the current folder]' -r -F
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from run" -l allow-run -d 'Run these programs, or any, outside the sandbox' -r
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from run" -l allow-net -d 'Send HTTP requests to these hosts, or to any' -r
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from run" -l allow-write -d 'Write under these paths, or anywhere in the repository but .git and .superqode' -r
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from run" -l allow-read -d 'Read under these paths outside the repository' -r
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from run" -l allow-env -d 'Read these environment variables, which are journaled, or any' -r
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from run" -l allow-secret -d 'Use these variables as secrets, which are never stored; with @HOST, only there' -r
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from run" -l allow-mcp -d 'Call these MCP servers or tools, as not replay-safe' -r
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from run" -l model -d 'A model\'s name, or PROVIDER/NAME; give several to compare them' -r
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from run" -l provider -d 'openai, anthropic, ollama, llamacpp, vllm or openai-compatible' -r
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from run" -l repeats -d 'How often each case is asked' -r
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from run" -l only -d 'Only the case with this id' -r
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from run" -l split -d 'Which cases to run' -r -f -a "all\t''
held-in\t''
held-out\t''"
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from run" -l max-cost -d 'The most US dollars that all variants and judges may spend' -r
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from run" -l min-score -d 'Exit 1 if a variant scores below this, from 0 to 1' -r
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from run" -l baseline -d 'Compare with this earlier run, or with a report that --json wrote, in place of the first variant' -r
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from run" -l max-drop -d 'Exit 2 if a score is more than this below its baseline\'s, and noise does not explain it [default with --baseline: 0]' -r
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from run" -l junit -d 'Write a JUnit XML report' -r -F
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from run" -l html -d 'Write one page, with the scores plotted and the replies side by side' -r -F
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from run" -l limit -d 'Set one limit: calls, parallel, seconds, compute_seconds, memory, checkpoint, payload, text, workspace_files or workspace_bytes' -r
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from run" -l limits -d 'Start from this set of limits, not the harness\'s' -r
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from run" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from run" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from run" -l allow-model -d 'Ask models'
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from run" -s A -l allow-all -d 'All of these but secrets, and writing anywhere'
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from run" -l fresh -d 'Run every case and ask the models again, whatever is stored'
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from run" -l retry-errors -d 'Also run again the cases that met an error after using a tool with effects'
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from run" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from list" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from list" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from list" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from list" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from show" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from show" -l html -d 'Write one page instead, with the scores plotted and the replies side by side' -r -F
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from show" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from show" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from show" -l failed -d 'Only the cases that did not pass'
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from show" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from compare" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from compare" -l html -d 'Also write one page, with the scores plotted and the replies side by side' -r -F
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from compare" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from compare" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand eval; and __fish_seen_subcommand_from compare" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand harness; and not __fish_seen_subcommand_from eval" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand harness; and not __fish_seen_subcommand_from eval" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand harness; and not __fish_seen_subcommand_from eval" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand harness; and not __fish_seen_subcommand_from eval" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand harness; and not __fish_seen_subcommand_from eval" -f -a "eval" -d 'Run a file of tasks against one harness or several, and score them'
complete -c sq -n "__fish_sq_using_subcommand harness; and __fish_seen_subcommand_from eval" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand harness; and __fish_seen_subcommand_from eval" -l spec -d 'A harness spec; the first is the baseline' -r -F
complete -c sq -n "__fish_sq_using_subcommand harness; and __fish_seen_subcommand_from eval" -l tasks -d 'The tasks file' -r -F
complete -c sq -n "__fish_sq_using_subcommand harness; and __fish_seen_subcommand_from eval" -l variant -d 'A spec to compare with the baseline' -r -F
complete -c sq -n "__fish_sq_using_subcommand harness; and __fish_seen_subcommand_from eval" -l working-dir -d 'The folder that cases work in' -r -F
complete -c sq -n "__fish_sq_using_subcommand harness; and __fish_seen_subcommand_from eval" -l recovery-store -d 'Commit each case here, so that the same command continues after a kill' -r
complete -c sq -n "__fish_sq_using_subcommand harness; and __fish_seen_subcommand_from eval" -l concurrency -d 'How many cases run at once; more than one needs --fresh-workspace' -r
complete -c sq -n "__fish_sq_using_subcommand harness; and __fish_seen_subcommand_from eval" -l runtime -d 'builtin or pipy; the harness decides between them' -r -f -a "\t''
builtin\t''
pipy\t''"
complete -c sq -n "__fish_sq_using_subcommand harness; and __fish_seen_subcommand_from eval" -l sandbox -d 'Tools run on this machine, so any other sandbox is refused' -r -f -a "local\t''
none\t''"
complete -c sq -n "__fish_sq_using_subcommand harness; and __fish_seen_subcommand_from eval" -l on-unknown -d 'With `retry`, a model request that got no reply is sent again, and does not wait for a person' -r -f -a "block\t''
retry\t''"
complete -c sq -n "__fish_sq_using_subcommand harness; and __fish_seen_subcommand_from eval" -l model -d 'A model\'s name, or PROVIDER/NAME; give several to compare them' -r
complete -c sq -n "__fish_sq_using_subcommand harness; and __fish_seen_subcommand_from eval" -l provider -d 'openai, anthropic, ollama, llamacpp, vllm or openai-compatible' -r
complete -c sq -n "__fish_sq_using_subcommand harness; and __fish_seen_subcommand_from eval" -l repeats -d 'How often each case is asked' -r
complete -c sq -n "__fish_sq_using_subcommand harness; and __fish_seen_subcommand_from eval" -l only -d 'Only the case with this id' -r
complete -c sq -n "__fish_sq_using_subcommand harness; and __fish_seen_subcommand_from eval" -l split -d 'Which cases to run' -r -f -a "all\t''
held-in\t''
held-out\t''"
complete -c sq -n "__fish_sq_using_subcommand harness; and __fish_seen_subcommand_from eval" -l max-cost -d 'The most US dollars that all variants and judges may spend' -r
complete -c sq -n "__fish_sq_using_subcommand harness; and __fish_seen_subcommand_from eval" -l min-score -d 'Exit 1 if a variant scores below this, from 0 to 1' -r
complete -c sq -n "__fish_sq_using_subcommand harness; and __fish_seen_subcommand_from eval" -l baseline -d 'Compare with this earlier run, or with a report that --json wrote, in place of the first variant' -r
complete -c sq -n "__fish_sq_using_subcommand harness; and __fish_seen_subcommand_from eval" -l max-drop -d 'Exit 2 if a score is more than this below its baseline\'s, and noise does not explain it [default with --baseline: 0]' -r
complete -c sq -n "__fish_sq_using_subcommand harness; and __fish_seen_subcommand_from eval" -l junit -d 'Write a JUnit XML report' -r -F
complete -c sq -n "__fish_sq_using_subcommand harness; and __fish_seen_subcommand_from eval" -l html -d 'Write one page, with the scores plotted and the replies side by side' -r -F
complete -c sq -n "__fish_sq_using_subcommand harness; and __fish_seen_subcommand_from eval" -l limit -d 'Set one limit: calls, parallel, seconds, compute_seconds, memory, checkpoint, payload, text, workspace_files or workspace_bytes' -r
complete -c sq -n "__fish_sq_using_subcommand harness; and __fish_seen_subcommand_from eval" -l limits -d 'Start from this set of limits, not the harness\'s' -r
complete -c sq -n "__fish_sq_using_subcommand harness; and __fish_seen_subcommand_from eval" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand harness; and __fish_seen_subcommand_from eval" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand harness; and __fish_seen_subcommand_from eval" -l live -d 'Run the cases; without it, the files are only checked'
complete -c sq -n "__fish_sq_using_subcommand harness; and __fish_seen_subcommand_from eval" -l allow-regressions -d 'Do not exit 2 for a regression'
complete -c sq -n "__fish_sq_using_subcommand harness; and __fish_seen_subcommand_from eval" -l fresh-workspace -d 'Give each case its own copy of the working directory'
complete -c sq -n "__fish_sq_using_subcommand harness; and __fish_seen_subcommand_from eval" -l reuse-unchanged -d 'Take over from earlier evaluations each case whose definition, configuration and workspace are the same'
complete -c sq -n "__fish_sq_using_subcommand harness; and __fish_seen_subcommand_from eval" -l accept-drift -d 'Continue although the workspace has changed'
complete -c sq -n "__fish_sq_using_subcommand harness; and __fish_seen_subcommand_from eval" -l fresh -d 'Run every case and ask the models again, whatever is stored'
complete -c sq -n "__fish_sq_using_subcommand harness; and __fish_seen_subcommand_from eval" -l retry-errors -d 'Also run again the cases that met an error after using a tool with effects'
complete -c sq -n "__fish_sq_using_subcommand harness; and __fish_seen_subcommand_from eval" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sq -n "__fish_sq_using_subcommand mcp; and not __fish_seen_subcommand_from tools serve login logout adopt status" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand mcp; and not __fish_seen_subcommand_from tools serve login logout adopt status" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand mcp; and not __fish_seen_subcommand_from tools serve login logout adopt status" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand mcp; and not __fish_seen_subcommand_from tools serve login logout adopt status" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand mcp; and not __fish_seen_subcommand_from tools serve login logout adopt status" -f -a "tools" -d 'Start each configured server, and show its tools, which of them programs may call, or why it does not start'
complete -c sq -n "__fish_sq_using_subcommand mcp; and not __fish_seen_subcommand_from tools serve login logout adopt status" -f -a "serve" -d 'Offer sandboxed Python, and durable programs over other MCP servers, to an MCP client on stdio'
complete -c sq -n "__fish_sq_using_subcommand mcp; and not __fish_seen_subcommand_from tools serve login logout adopt status" -f -a "login" -d 'Log in to a remote server with OAuth'
complete -c sq -n "__fish_sq_using_subcommand mcp; and not __fish_seen_subcommand_from tools serve login logout adopt status" -f -a "logout" -d 'Forget a server\'s credentials'
complete -c sq -n "__fish_sq_using_subcommand mcp; and not __fish_seen_subcommand_from tools serve login logout adopt status" -f -a "adopt" -d 'Give a server the credentials that were stored for its URL alone'
complete -c sq -n "__fish_sq_using_subcommand mcp; and not __fish_seen_subcommand_from tools serve login logout adopt status" -f -a "status" -d 'Show which remote servers have a login; nothing is sent'
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from tools" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from tools" -l harness -d 'A harness\'s name, or the path of its spec' -r
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from tools" -l repo -d 'The repository [default: the git root, or else the current folder]' -r -F
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from tools" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from tools" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from tools" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from serve" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from serve" -l mount -d 'Show the folder HOST as the path VIRTUAL; read-only unless it ends in :rw' -r
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from serve" -l env -d 'Put a variable in os.environ' -r
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from serve" -l timeout -d 'Seconds for each piece of code' -r
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from serve" -l memory -d 'Memory for the code' -r
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from serve" -l harness -d 'A harness\'s name, or the path of its spec' -r
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from serve" -l repo -d 'The repository [default: the git root, or else the current folder]' -r -F
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from serve" -l allow-run -d 'Run these programs, or any, outside the sandbox' -r
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from serve" -l allow-net -d 'Send HTTP requests to these hosts, or to any' -r
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from serve" -l allow-write -d 'Write under these paths, or anywhere in the repository but .git and .superqode' -r
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from serve" -l allow-read -d 'Read under these paths outside the repository' -r
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from serve" -l allow-env -d 'Read these environment variables, which are journaled, or any' -r
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from serve" -l allow-secret -d 'Use these variables as secrets, which are never stored; with @HOST, only there' -r
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from serve" -l allow-mcp -d 'Call these MCP servers or tools, as not replay-safe' -r
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from serve" -l replay-safe -d 'These requests or commands may be made again: \'METHOD HOST[/PATH]\', with *, or a command\'s first words' -r
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from serve" -l engine -d 'The interpreter [default: Monty if it is known to run the program rightly, and else CPython]' -r
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from serve" -l python -d 'The Python for CPython [default: the active virtual environment\'s, the repository\'s .venv, or python3]' -r -F
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from serve" -l drift -d 'What blocks a run that goes on: a change to a file that it read, to any file, or none [default: the harness\'s]' -r
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from serve" -l isolation -d 'With `worktree`, the task works on a copy of the repository, and its changes wait for `sq work merge`' -r
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from serve" -l priority -d 'Workers claim a higher one first: from -1000 to 1000 [default: 0]' -r
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from serve" -l max-sessions -d 'The least recently used session beyond this many is forgotten' -r
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from serve" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from serve" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from serve" -l clock -d 'Let the code read the time'
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from serve" -l allow-model -d 'Ask models'
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from serve" -s A -l allow-all -d 'All of these but secrets, and writing anywhere'
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from serve" -l send-new-effects -d 'Send a new unsafe call although a recorded one that it may stand for is unused'
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from serve" -l repl -d 'Keep each session\'s variables between calls of monty_python_code'
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from serve" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from login" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from login" -l harness -d 'A harness\'s name, or the path of its spec' -r
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from login" -l repo -d 'The repository [default: the git root, or else the current folder]' -r -F
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from login" -l scope -d 'A scope to ask for, on top of those already granted' -r
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from login" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from login" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from login" -l no-browser -d 'Only print the address to visit'
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from login" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from logout" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from logout" -l harness -d 'A harness\'s name, or the path of its spec' -r
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from logout" -l repo -d 'The repository [default: the git root, or else the current folder]' -r -F
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from logout" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from logout" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from logout" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from adopt" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from adopt" -l harness -d 'A harness\'s name, or the path of its spec' -r
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from adopt" -l repo -d 'The repository [default: the git root, or else the current folder]' -r -F
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from adopt" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from adopt" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from adopt" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from status" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from status" -l harness -d 'A harness\'s name, or the path of its spec' -r
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from status" -l repo -d 'The repository [default: the git root, or else the current folder]' -r -F
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from status" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from status" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand mcp; and __fish_seen_subcommand_from status" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand policy; and not __fish_seen_subcommand_from explain" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand policy; and not __fish_seen_subcommand_from explain" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand policy; and not __fish_seen_subcommand_from explain" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand policy; and not __fish_seen_subcommand_from explain" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand policy; and not __fish_seen_subcommand_from explain" -f -a "explain" -d 'Show what the policy decides for one call, and by which rules'
complete -c sq -n "__fish_sq_using_subcommand policy; and __fish_seen_subcommand_from explain" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand policy; and __fish_seen_subcommand_from explain" -l tool -d 'The same, as a flag' -r
complete -c sq -n "__fish_sq_using_subcommand policy; and __fish_seen_subcommand_from explain" -l arguments -d 'The call\'s arguments' -r
complete -c sq -n "__fish_sq_using_subcommand policy; and __fish_seen_subcommand_from explain" -l arg -d 'One argument, as text' -r
complete -c sq -n "__fish_sq_using_subcommand policy; and __fish_seen_subcommand_from explain" -l phase -d 'Judge the call, or its result' -r
complete -c sq -n "__fish_sq_using_subcommand policy; and __fish_seen_subcommand_from explain" -l output -d 'The result\'s text, for the phase tool_result' -r
complete -c sq -n "__fish_sq_using_subcommand policy; and __fish_seen_subcommand_from explain" -l harness -d 'A harness\'s name, or the path of its spec' -r
complete -c sq -n "__fish_sq_using_subcommand policy; and __fish_seen_subcommand_from explain" -l repo -d 'The repository [default: the git root, or else the current folder]' -r -F
complete -c sq -n "__fish_sq_using_subcommand policy; and __fish_seen_subcommand_from explain" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand policy; and __fish_seen_subcommand_from explain" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand policy; and __fish_seen_subcommand_from explain" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand session; and not __fish_seen_subcommand_from show" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand session; and not __fish_seen_subcommand_from show" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand session; and not __fish_seen_subcommand_from show" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand session; and not __fish_seen_subcommand_from show" -s h -l help -d 'Print help'
complete -c sq -n "__fish_sq_using_subcommand session; and not __fish_seen_subcommand_from show" -f -a "show" -d 'Print the context that a model would see of a version 3 session file'
complete -c sq -n "__fish_sq_using_subcommand session; and __fish_seen_subcommand_from show" -l store -d 'A SQLite file or a postgres:// URL [default: $SQ_STORE, or .superqode/work.sqlite3 at the git root]' -r
complete -c sq -n "__fish_sq_using_subcommand session; and __fish_seen_subcommand_from show" -l json -d 'Print one JSON document, also on failure'
complete -c sq -n "__fish_sq_using_subcommand session; and __fish_seen_subcommand_from show" -s v -l verbose -d 'Show each claim, commit and dispatch on stderr, with the time that it took'
complete -c sq -n "__fish_sq_using_subcommand session; and __fish_seen_subcommand_from show" -s h -l help -d 'Print help'
