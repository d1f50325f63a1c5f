"""Swap a Chroma store's default retriever for DSR, and see what changes."""

from chromadb import Settings
from langchain_chroma import Chroma  # pip install langchain-chroma

from langchain_dsr import DSRRetriever, TransformerEmbeddings, bundled_skills, load_library

# The store that you already have.
skills = load_library(bundled_skills()).skills
vectorstore = Chroma.from_texts(
    [skill.markdown for skill in skills],
    TransformerEmbeddings("sentence-transformers/all-MiniLM-L6-v2"),
    ids=[skill.id for skill in skills],
    collection_name="swap-example",
    client_settings=Settings(anonymized_telemetry=False),
)

before = vectorstore.as_retriever(search_kwargs={"k": 3})
after = DSRRetriever.from_vectorstore(vectorstore, k=3)

request = "Tidy a messy CSV file and write a commit message"
for label, retriever in (("top-k", before), ("DSR", after)):
    found = retriever.invoke(request)
    print(f"{label}: {', '.join(str(document.id) for document in found)}")
