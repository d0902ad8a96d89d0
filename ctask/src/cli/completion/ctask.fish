function __ctask_complete
    set --local words (commandline --current-process --tokenize --cut-at-cursor)
    set --erase words[1]
    set --local current (commandline --current-token --cut-at-cursor | string unescape)
    command ctask __complete "=$current" $words 2>/dev/null
end
complete --command ctask --no-files --keep-order --arguments '(__ctask_complete)'
