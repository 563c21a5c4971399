"""Characters that other scripts use in place of English's spaces and stops, for patterns to share."""

# Thai, Lao, kana, Han and Hangul do not set words apart reliably.
UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
QUESTION_MARKS = "?？؟"
STOPS = "。！？؟۔।"  # each ends a sentence, with or without a space after it
