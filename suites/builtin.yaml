# Which flow suits a model: legato eval builtin -m provider/model
# Every case uses only the file tools. No prompt mentions tags, so each flow is given the same task.
name: builtin
flows: [inline, native, text, classic]
repeats: 3
mode: edit
maxRounds: 15
# A model that reaches for a command is told no, and can carry on with the file tools.
approve: []

cases:
  # Long prose, where a model may write less once it makes every call in one response.
  - name: chapters
    prompt: |
      Write a story in three files: story/01.md, story/02.md and story/03.md. They begin with the lines
      "# Chapter 1", "# Chapter 2" and "# Chapter 3", and each has at least 150 words. Mira, who keeps a lighthouse,
      is named in every chapter. The first has a storm, the second a letter and the third a harvest: use those words.
      End the third with the line "The end."
    expect:
      files:
        story/01.md: { minWords: 150, contains: Mira, matches: ['^# Chapter 1\b', "[Ss]torm"] }
        story/02.md: { minWords: 150, contains: Mira, matches: ['^# Chapter 2\b', "[Ll]etter"] }
        story/03.md:
          { minWords: 150, contains: Mira, matches: ['^# Chapter 3\b', "[Hh]arvest", 'The end\.\W*(?![\s\S])'] }
      changesOnly: story

  # Many small files from what was read, where one is easily left out.
  - name: records
    files:
      stock.csv: |
        code,name,count,price
        a1,Bolt,12,3
        b2,Hinge,4,7
        c3,"Nail, long",50,1
        d4,Latch,0,9
        e5,Hook,6,5
        f6,Rivet,25,2
    prompt: |
      For each row of stock.csv, write items/<code>.json: an object with only the keys "name", a string, and "value",
      the number that is count times price.
    expect:
      files:
        items/a1.json: { json: { name: Bolt, value: 36 } }
        items/b2.json: { json: { name: Hinge, value: 28 } }
        items/c3.json: { json: { name: "Nail, long", value: 50 } }
        items/d4.json: { json: { name: Latch, value: 0 } }
        items/e5.json: { json: { name: Hook, value: 30 } }
        items/f6.json: { json: { name: Rivet, value: 50 } }
      changesOnly: items

  # Exact edits across files, which must leave the rest alone.
  - name: rename
    files:
      cart.py: |
        def total(items):
            return sum(item.price for item in items if item.count > 0)


        def subtotal(items, kind):
            return total([item for item in items if item.kind == kind])
      bill.py: |
        from cart import subtotal, total


        def bill(items):
            return {"food": subtotal(items, "food"), "all": total(items)}
      tax.py: |
        def tax(amount):
            return amount * 0.2
    prompt: Rename the Python function total to grand_total, wherever it is defined, imported or called. Change nothing else.
    expect:
      files:
        cart.py:
          contains: |-
            def grand_total(items):
                return sum(item.price for item in items if item.count > 0)


            def subtotal(items, kind):
                return grand_total([item for item in items if item.kind == kind])
          lacks: def total
        bill.py:
          matches: "^from cart import (subtotal, grand_total|grand_total, subtotal)$"
          contains: |-
            def bill(items):
                return {"food": subtotal(items, "food"), "all": grand_total(items)}
      changesOnly: [cart.py, bill.py]

  # Text that a model is tempted to escape, in a tag's body or in JSON, among prose of its own.
  - name: escaping
    prompt: |
      Write guide.md, a guide for beginners to special characters in HTML, of at least 150 words. Give each of these
      three lines exactly as it is here, in a fenced code block of its own, and explain it:

      <p title="a &amp; b">1 &lt; 2 && 3 > 2</p>
      const path = "C:\\new\\table";
      <q>“Ça va?” ✓</q>
    expect:
      files:
        guide.md:
          minWords: 150
          contains:
            - <p title="a &amp; b">1 &lt; 2 && 3 > 2</p>
            - const path = "C:\\new\\table";
            - <q>“Ça va?” ✓</q>
          matches: '(^ *(```|~~~)[\s\S]*?){6}'
      changesOnly: guide.md

  # Calls without a body, and an append.
  - name: tidy
    files:
      inbox/march.txt: "Rent was paid in March.\n"
      inbox/april.txt: "Rent was late in April.\n"
      inbox/scratch.tmp: "nothing\n"
      log.txt: "created\n"
    prompt: Move inbox/march.txt and inbox/april.txt into archive/, delete inbox/scratch.tmp, and add the line "tidied" to the end of log.txt.
    expect:
      files:
        archive/march.txt: { equals: "Rent was paid in March.\n" }
        archive/april.txt: { equals: "Rent was late in April.\n" }
        inbox/march.txt: absent
        inbox/april.txt: absent
        inbox/scratch.tmp: absent
        log.txt: { matches: '^created\ntidied\s*(?![\s\S])' }
      changesOnly: [archive, inbox, log.txt]
