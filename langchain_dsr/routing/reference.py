"""Fixed texts that show what an embedder's cosines mean, whichever embedder it is."""

# Their mean is what any two texts have in common.
ANY_TEXT = (
    "Summarize the minutes of a board meeting.",
    "orchard-care | Prune fruit trees and treat them for pests.",
    "Why does my program crash when the list is empty?",
    "tax-returns | Prepare a yearly tax return from receipts and statements.",
    "Find a cheap train from Lyon to Milan next week.",
    "gene-lookup | Query a database of genes, proteins and pathways.",
    "Design a logo and a poster for a school concert.",
    "server-setup | Install, configure and monitor a web server.",
    "Work out the load that a steel beam can carry.",
    "lesson-plans | Plan lessons, quizzes and homework for a class.",
    "Draft a complaint to the landlord about the heating.",
    "audio-editing | Cut, mix and convert sound recordings.",
)

# Requests that call for no skill. One that lies nearer to these than to any skill gets none.
SMALL_TALK = (
    "Hi, good to see you!",
    "How is your day going?",
    "Many thanks, that was helpful.",
    "Yes, please continue.",
    "Okay, sounds fine to me.",
    "No, never mind, stop.",
    "Bye, talk to you tomorrow.",
    "Who are you, and what can you do?",
    "Haha, that is funny. Tell me another joke.",
    "I feel a bit tired and sad today.",
    "What is seven times eight?",
    "Which city is the capital of Peru?",
    "Sorry, what did you mean by that?",
    "What is your favourite film?",
    "That is not right, have another go.",
    "A little less wordy, if you can.",
    "早上好，多谢你的帮助。",
    "Добрый день, большое спасибо.",
    "Buenas tardes, muchas gracias.",
)
