import json
import os
import shutil
import subprocess
import sys
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from echo_storage import (
    BackendError,
    CheckpointStore,
    ConfigError,
    ConflictError,
    KnowledgeBase,
    Layout,
    LimitError,
    MemoryStore,
    MissingExtraError,
    NotFoundError,
    NotTextError,
)
from echo_storage.text.chunking import CHUNK_BYTES, chunks
from tests import documents
from tests.support import link_if_possible, needs, plant


def letters(texts, turn=0):
    """An embedder that counts characters."""
    return [[sum((ord(char) + turn) % 61 == index for char in text) for index in range(61)] for text in texts]


@pytest.fixture
def embedded():
    return []


@pytest.fixture
def base(layout, embedded):
    return KnowledgeBase(layout, embed=lambda texts: embedded.extend(texts) or letters(texts))


@given(
    st.lists(st.sampled_from(["中文" * 90, "word " * 40, "。", "，", "\n", "\r\n\n", "# ", "😀"]), max_size=30).map(
        "".join
    )
)
def test_chunks_fit_lose_nothing_and_know_their_lines(text):
    found, lines = list(chunks(text)), text.split("\n")
    assert "".join("".join(each.text for each in found).split()) == "".join(text.split())
    for each in found:
        assert len(each.text.encode()) <= CHUNK_BYTES
        assert "".join(each.text.split()) in "".join("".join(lines[each.first_line - 1 : each.last_line]).split())


def test_chinese_is_cut_between_sentences_and_at_headings():
    found = list(chunks("# 一\n" + "他说：“这是一个完整的句子。”" * 40 + "\n# 二\n短。"))
    assert all(each.text.endswith("。”") for each in found[:-1]) and found[-1] == ("# 二\n短。", 3, 4)


def test_documents_are_added_listed_found_and_removed(layout, base, project, capsys):
    base.add(plant(project, {"合同.docx": documents.contract()}) / "合同.docx", progress=True)
    base.add("a.pdf", documents.pdf("zebra zoo"))
    assert "Embedding" in capsys.readouterr().err
    assert [(each.name, each.chunks) for each in base.list()] == [("a.pdf", 1), ("合同.docx", 2)]
    best = base.search("合同金额")[0]
    assert (best.source, best.first_line, best.last_line) == ("合同.docx", 1, 5)
    with pytest.raises(ConflictError):
        base.add("a.pdf", "text")
    with pytest.raises(NotTextError, match="scanned"):
        base.add("a.pdf", documents.picture("PDF"), replace=True)
    base.remove("合同.docx")
    assert [each.text for each in base.search("合同金额")] == ["## Page 1\nzebra zoo"]
    assert not any("金额".encode() in path.read_bytes() for path in layout.home.rglob("*") if path.is_file())
    with pytest.raises(NotFoundError):
        base.remove("../documents/a.pdf")


def test_local_docs_are_followed_and_never_shown_to_another_workspace(layout, base, embedded, tmp_path):
    plant(layout.local_docs_dir, {"a.md": "aaa", "sub/b.md": "bbb", "c.png": documents.picture("PNG"), ".x": "x"})
    link_if_possible(layout.local_docs_dir / "link.md", plant(tmp_path, {"secret": "sss"}) / "secret")
    assert [(each.source, each.scope) for each in base.search("b")] == [
        ("sub/b.md", "workspace"),
        ("a.md", "workspace"),
    ]
    assert "image" in base.list()[1].problem
    embedded.clear()
    plant(layout.local_docs_dir, {"a.md": "ccc"})
    assert base.search("c")[0].text == "ccc" and embedded == ["c", "ccc"]
    assert KnowledgeBase(Layout(layout.home, tmp_path / "other"), embed=letters).search("c") == []
    (layout.local_docs_dir / "a.md").unlink()
    assert len(base.search("c")) == 1


@pytest.mark.parametrize(
    "spoil",
    [os.unlink, lambda path: path.write_bytes(path.read_bytes()[:-9] + b"x" * 9), lambda path: path.write_bytes(b"")],
)
def test_what_is_derived_is_made_again(layout, base, spoil):
    base.add("a.md", "aaa")
    for path in (*layout.index_dir.glob("*.index"), *layout.chunks_dir.rglob("*.json")):
        spoil(path)
    copy = Layout(shutil.copytree(layout.home, layout.home.with_name("copy")), None)
    for each in (base, KnowledgeBase(copy, embed=letters)):
        assert each.search("a")[0].score == pytest.approx(1)


def test_a_sound_index_is_loaded_and_another_embedders_is_not(layout, base, embedded):
    base.add("a.md", "aaa")
    embedded.clear()
    copy = Layout(shutil.copytree(layout.home, layout.home.with_name("copy")), None)
    assert KnowledgeBase(copy, embed=lambda texts: embedded.extend(texts) or letters(texts)).search("a")
    assert "aaa" not in embedded
    for other in (lambda texts: letters(texts, 7), lambda texts: [[*each, 0] for each in letters(texts)]):
        assert KnowledgeBase(layout, embed=other).search("a")[0].score == pytest.approx(1)


def test_a_memory_search_follows_edits_and_restores(layout):
    memory = MemoryStore(layout, embed=letters)
    assert memory.search("a") == []
    memory.set("1", "aaaa")
    memory.set("2", ["bbbb"])
    taken = CheckpointStore(layout).create()
    assert [each.value for each in memory.search("b")] == [["bbbb"], "aaaa"]
    layout.long_term_memory_file.write_text('{"version": 1, "items": {"3": "cccc"}}')
    assert [each.key for each in memory.search("b")] == ["3"]
    CheckpointStore(layout).restore(taken, memory=True)
    assert [each.key for each in memory.search("a", limit=1)] == ["1"]


@pytest.mark.parametrize("embed", [lambda texts: [], lambda texts: [[float("nan")]] * len(texts), lambda texts: "no"])
def test_a_wrong_embedder_is_named(layout, embed):
    with pytest.raises(ConfigError, match="embed"):
        MemoryStore(layout, embed=embed).search("a")


def test_a_missing_extra_is_named(layout, monkeypatch):
    monkeypatch.setitem(sys.modules, "usearch.index", None)
    with pytest.raises(MissingExtraError, match="vectors"):
        MemoryStore(layout, embed=letters).search("a")


@pytest.fixture
def minilm(pytestconfig):
    import numpy
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    cache = pytestconfig.cache.mkdir("models")
    try:
        model, words = (
            hf_hub_download("Xenova/all-MiniLM-L6-v2", name, cache_dir=cache)
            for name in ("onnx/model.onnx", "tokenizer.json")
        )
    except OSError as error:
        needs(f"the model Xenova/all-MiniLM-L6-v2, from Hugging Face ({type(error).__name__})")
    session, tokenizer = onnxruntime.InferenceSession(model), Tokenizer.from_file(words).compile()

    def embed(texts):
        ids = numpy.array([each.ids for each in tokenizer.encode_batch(texts)])
        mask = (ids != 0).astype(ids.dtype)
        tokens = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids * 0})[0]
        return (tokens * mask[..., None]).sum(1)

    return embed


def test_a_paraphrased_question_finds_its_passage_with_a_real_model(layout, minilm):
    base, memory = KnowledgeBase(layout, embed=minilm), MemoryStore(layout, embed=minilm)
    rules = {
        "Leave": "Staff are entitled to twenty days of paid vacation annually.",
        "Travel": "Flights and hotels are reimbursed upon presenting receipts.",
        "Security": "Lost laptops must be reported to the IT desk within an hour.",
    }
    base.add("handbook.md", "".join(f"# {title}\n{text}\n" for title, text in rules.items()))
    for title, text in rules.items():
        memory.set(title, text)
    for question, title, line in (
        ("How much holiday do I get?", "Leave", 1),
        ("My computer was stolen", "Security", 5),
    ):
        assert (base.search(question)[0].first_line, memory.search(question)[0].key) == (line, title)


def test_what_was_embedded_before_a_failure_is_not_paid_for_again(layout, monkeypatch):
    monkeypatch.setattr("echo_storage.state.vectors._BATCH_SIZE", 1)
    done, failures = [], [ConnectionError()]

    def embed(texts):
        if any("second" in text for text in texts) and failures:
            raise failures.pop()
        done.extend(texts)
        return letters(texts)

    base = KnowledgeBase(layout, embed=embed)
    with pytest.raises(ConnectionError):
        base.add("a.md", "# A\n" + "first " * 60 + "\n\n# B\n" + "second " * 60)
    assert KnowledgeBase(layout, embed=embed).search("query")
    assert sum("first first" in text for text in done) == 1


def test_vectors_made_before_the_embedder_failed_are_kept(layout):
    seen, allowed = [], [200]

    def flaky(texts):
        if len(seen) > allowed[0]:
            raise TimeoutError
        seen.extend(texts)
        return letters(texts)

    items = {f"key {n}": n for n in range(600)}
    layout.ensure().long_term_memory_file.write_text(json.dumps({"version": 1, "items": items}))
    with pytest.raises(TimeoutError):
        MemoryStore(layout, embed=flaky).search("key")
    done, allowed[0] = {text for text in seen if text.startswith("key ")}, 10_000
    seen.clear()
    assert MemoryStore(layout, embed=flaky).search("key")
    assert len(done) > 100 and not done & set(seen)


def test_a_document_over_the_limit_is_refused(layout, tmp_path):
    with open(tmp_path / "huge.txt", "wb") as file:
        file.truncate(257 * 2**20)
    with pytest.raises(LimitError, match="over 256 MB"):
        KnowledgeBase(layout).add(tmp_path / "huge.txt")
    assert not KnowledgeBase(layout).list()


@pytest.mark.parametrize("folder", ["documents_dir", "local_docs_dir"])
@pytest.mark.parametrize(("error", "tries"), [(BackendError, 3), (LimitError, 2), (NotTextError, 1)])
def test_only_a_lasting_problem_of_a_document_is_remembered(layout, monkeypatch, folder, error, tries):
    conversions = []

    def convert(stream, kind, name):
        conversions.append(name)
        raise error("It could not be converted.")

    plant(getattr(layout, folder), {"a.pdf": documents.pdf("text")})
    time.sleep(0.05)  # Until the file's times can vouch for it.
    with monkeypatch.context() as patch:
        patch.setattr("echo_storage.state.chunk_files.convert", convert)
        for _ in range(3):
            assert KnowledgeBase(layout).list()[0].problem == "It could not be converted."
    assert len(conversions) == tries


def test_refresh_embeds_ahead_of_the_first_search(layout, base, embedded):
    plant(layout.local_docs_dir, {"a.md": "报销流程"})
    base.refresh()
    assert any("报销流程" in text for text in embedded)
    embedded.clear()
    assert base.search("报销") and not any("报销流程" in text for text in embedded)


def test_the_host_can_load_onnxruntime_after_a_search(layout):
    program = """
import sys
import time
from echo_storage import Layout, MemoryStore
found = MemoryStore(Layout(sys.argv[1]), embed=lambda texts: [[len(text), 1.0] for text in texts]).search("a")
import onnxruntime
print(found[0].key)
"""
    MemoryStore(layout).set("a", 1)
    assert subprocess.check_output([sys.executable, "-c", program, layout.home], text=True) == "a\n"
