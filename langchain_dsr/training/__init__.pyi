from .config import Rendering as Rendering, Skill0Config as Skill0Config
from .conversation import Conversation as Conversation, Line as Line
from .dataset import export_traces as export_traces
from .demo import DEMO_MODEL as DEMO_MODEL, demo_config as demo_config, demo_problem as demo_problem
from .environments.agent import AgentEnvironment as AgentEnvironment
from .environments.protocol import Environment as Environment, Step as Step
from .environments.recorded import traces_problem as traces_problem
from .environments.search import SearchEnvironment as SearchEnvironment
from .environments.textworld import (
    TextWorldEnvironment as TextWorldEnvironment,
    textworld_problem as textworld_problem,
)
from .problem import Problem as Problem
from .rendering import render_context as render_context
from .report import Report as Report
from .serving import load_chat_model as load_chat_model
from .tasks import Demonstration as Demonstration, Task as Task
from .trainer import Skill0Trainer as Skill0Trainer
