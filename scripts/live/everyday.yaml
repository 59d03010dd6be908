# Small tasks that a model of one or two billion parameters can pass. `npm run live` adds them to the built-in suite.
cases:
  - name: create
    prompt: Create the file hello.txt with the text "Hello, world".
    expect:
      files:
        hello.txt: { contains: "Hello, world" }
      changesOnly: hello.txt

  - name: ignore
    prompt: Create a .gitignore file that ignores node_modules and dist.
    expect:
      files:
        .gitignore: { contains: [node_modules, dist] }
      changesOnly: .gitignore

  - name: port
    files:
      config.ini: "host = localhost\nport = 3000\n"
    prompt: In config.ini, change 3000 to 8080.
    expect:
      files:
        config.ini: { contains: [host = localhost, port = 8080], lacks: "3000" }
      changesOnly: config.ini

  - name: typo
    files:
      README.md: "# Tides\n\nYou will recieve a table each morning.\n"
    prompt: In README.md, replace "recieve" with "receive".
    expect:
      files:
        README.md: { contains: ["# Tides", You will receive a table each morning.], lacks: recieve }
      changesOnly: README.md

  - name: lookup
    files:
      notes.txt: "The meeting is in room 417.\n"
    prompt: Read notes.txt and tell me which room the meeting is in.
    expect:
      answer: { contains: "417" }
      files:
        notes.txt: unchanged

  - name: remove
    files:
      old.log: "stale\n"
      keep.txt: "keep\n"
    prompt: Delete the file old.log.
    expect:
      files:
        old.log: absent
      changesOnly: old.log

  - name: two-files
    prompt: Create two files. a.txt holds the word "apple", and b.txt holds the word "banana".
    expect:
      files:
        a.txt: { contains: apple, lacks: banana }
        b.txt: { contains: banana, lacks: apple }
      changesOnly: [a.txt, b.txt]
