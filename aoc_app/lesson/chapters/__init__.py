"""The chapters. One called NAME is three files:

    NAME.toml                  its words, as `steps.Words` lists them
    NAME.py                    `data()` for its script, and `figures()` for the braces in its words
    ../static/NAME/chapter.js  `createChapter(data)`, which `static/lesson.js` describes

All chapters' data is joined into one dictionary, so those that share a network give it one key.
NAME.py may also have `shown(show)`, which completes each step's `show`.
"""

CHAPTERS = ("routing", "dynamic", "octave", "cbam", "lesion", "rare")
