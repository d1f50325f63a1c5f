from .agent import (
    DSRMiddleware as DSRMiddleware,
    SkillLoaderNode as SkillLoaderNode,
    SkillState as SkillState,
    format_skills as format_skills,
)
from .compressor import DSRCompressor as DSRCompressor
from .errors import DSRError as DSRError
from .library import Skill as Skill, bundled_skills as bundled_skills, load_library as load_library
from .models.bi_encoder import BiEncoderReranker as BiEncoderReranker
from .models.causal import CausalReranker as CausalReranker
from .models.cross_encoder import CrossEncoderReranker as CrossEncoderReranker
from .models.embeddings import TransformerEmbeddings as TransformerEmbeddings
from .retriever import DSRRetriever as DSRRetriever
from .traces import TraceRecorder as TraceRecorder
from .training import (
    Skill0Config as Skill0Config,
    Skill0Trainer as Skill0Trainer,
    load_chat_model as load_chat_model,
)
