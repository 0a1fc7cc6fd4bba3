# triagebot completes its own commands and flags; bash adds file names.
complete -o default -C triagebot triagebot
