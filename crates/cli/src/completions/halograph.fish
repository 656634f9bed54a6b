# Flags and settings are read from the help, so they are always those of the installed version.
complete -c halograph -n __fish_use_subcommand -f -a "(halograph --help | string replace -rf '^  halograph ([a-z]+) +[^a-z ].*' '\$1')"
complete -c halograph -n 'not __fish_use_subcommand' -a "(halograph help (commandline -opc)[2] 2>/dev/null | string match -ra -- '--[a-z]+|(?<=^  )[a-z_]+=')"
