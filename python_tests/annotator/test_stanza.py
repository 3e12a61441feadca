"""A real stanza pipeline, with tiny models from stanza's own trainers."""

import contextlib
import io
import os
import subprocess
import sys

import pytest

from temporal_fast import Annotator, Document, InputError

from . import corpus
from .checks import STORY, assert_well_formed, marked

pytestmark = pytest.mark.slow

TEXT = "😀 The shop opened on Monday.  The gate didn’t\r\nfail on Friday."


def write_treebank():
    negated = [
        [*rows[:2], ("did", "VBD", 5, "aux"), ("n't", "RB", 5, "advmod"), *rows[3:]]
        for rows in corpus.sentences()
        if rows[2][0] == "will"
    ]
    blocks, texts = [], []
    for rows in corpus.sentences() + negated:
        root = 1 + [relation for *_, relation in rows].index("root")
        heads = {"det": 2, "root": 0, "case": root + 2}
        texts.append(" ".join(row[0] for row in rows).replace(" .", ".").replace(" n't", "n't"))
        lines = [f"# text = {texts[-1]}"]
        for place, (word, tag, _, relation) in enumerate(rows, 1):
            if word == "did":
                lines.append("\t".join([f"{place}-{place + 1}", "didn't", *"________"]))
            misc = "SpaceAfter=No" if relation == "obl" else "_"
            fields = (
                place,
                word,
                word,
                "X",
                tag,
                "_",
                heads.get(relation, root),
                relation,
                "_",
                misc,
            )
            lines.append("\t".join(map(str, fields)))
        blocks.append("\n".join(lines) + "\n\n")
    with open("t.conllu", "w") as conllu, open("t.txt", "w") as text:
        conllu.writelines(blocks)
        text.write("".join(one + ("\n\n" if n % 3 == 2 else " ") for n, one in enumerate(texts)))


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory):
    import stanza
    from stanza.models import lemmatizer, mwt_expander, parser, tagger, tokenizer
    from stanza.utils.datasets import contract_mwt, prepare_tokenizer_data

    files = "--train_file t.conllu --eval_file t.conllu"
    network = (
        f"{files} --lang en --no_pretrain --no_char --hidden_dim 16 --deep_biaff_hidden_dim 16 "
        "--num_layers 1 --max_steps 40 --eval_interval 40 --lr 0.03"
    )
    trainers = {
        "tokenize": (
            tokenizer,
            "--lang en --txt_file t.txt --label_file t.labels --dev_txt_file t.txt "
            "--dev_label_file t.labels --dev_conll_gold t.conllu --mwt_json_file t.json "
            "--hidden_dim 16 --emb_dim 16 --steps 120 --eval_steps 120 --lr0 0.03 "
            "--max_seqlen 100 --batch_size 8",
        ),
        "mwt": (
            mwt_expander,
            "--lang en --train_file t.conllu --eval_file in.conllu --gold_file t.conllu "
            "--dict_only",
        ),
        "pos": (tagger, f"{network} --composite_deep_biaff_hidden_dim 8 --batch_size 16"),
        "lemma": (lemmatizer, f"{files} --dict_only"),
        "depparse": (parser, f"{network} --optim adam --batch_size 200 --no_checkpoint"),
    }
    folder = tmp_path_factory.mktemp("stanza")
    with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(io.StringIO()):
        patch.chdir(folder)
        write_treebank()
        prepare_tokenizer_data.main(["t.txt", "t.conllu", "-o", "./t.labels", "-m", "./t.json"])
        contract_mwt.contract_mwt("t.conllu", "in.conllu")
        for name, (trainer, flags) in trainers.items():
            trainer.main(
                f"{flags} --shorthand en_test --cpu --save_dir {name} --save_name m.pt".split()
            )
    (folder / "resources.json").write_text("{}")
    paths = {f"{name}_model_path": str(folder / name / "m.pt") for name in trainers}
    return stanza.Pipeline(
        "en",
        str(folder),
        processors=",".join(trainers),
        download_method=None,
        device="cpu",
        **paths,
    )


@pytest.fixture(scope="module")
def with_stanza(pipeline):
    return Annotator.from_pretrained(parser=pipeline, device="cpu")


def test_stanza_parses_and_our_network_links(pipeline, with_stanza):
    document = with_stanza(TEXT)
    assert_well_formed(document)
    assert document.parser == with_stanza.parser == "stanza"
    assert document.tokens[-7:] == ["gate", "did", "n’t", "fail", "on", "Friday", "."]
    direct = pipeline(" ".join(TEXT.replace("’", "'").split()))
    assert document.tags == [word.xpos for word in direct.iter_words()]
    assert len(document.sentence_starts) == len(direct.sentences) > 1
    first = direct.sentences[0].words
    assert document.heads[: len(first)] == [word.head - 1 for word in first]
    assert "opened" in marked(document, document.events) and document.links


def test_a_batch_with_awkward_members(with_stanza):
    texts = [STORY, "", "Wait… ½ of it\u200b", "shop " * 1100, TEXT]
    documents = with_stanza(texts)
    assert [document.text for document in documents] == texts
    for document in documents:
        assert_well_formed(document)
    assert documents[0] == with_stanza(STORY) and documents[4] == with_stanza(TEXT)


def test_supplied_tokens_are_kept(with_stanza):
    spans = [(0, 8), (9, 15), (16, 26)]
    document = with_stanza(Document("The shop opened on Monday.", spans, tags=["a", "b", "c"]))
    assert (document.spans, document.tags, document.parser) == (spans, ["a", "b", "c"], "stanza")
    assert_well_formed(document)


def test_a_parsed_stanza_document_is_taken_as_it_is(pipeline, annotator):
    parsed = pipeline("The gate didn't fail on Friday. The shop opened on Monday.")
    assert any(len(token.words) == 2 for token in parsed.iter_tokens())
    document = annotator(parsed)
    assert_well_formed(document)
    assert document.parser == "stanza" and annotator([parsed]) == [document]
    assert document.tokens == [word.text for word in parsed.iter_words()]
    assert document.tags == [word.xpos for word in parsed.iter_words()]
    assert marked(document, document.times) == ["Friday", "Monday"]


def test_a_pipeline_without_a_parser_is_refused(pipeline, monkeypatch):
    monkeypatch.delitem(pipeline.processors, "depparse")
    with pytest.raises(InputError, match="lacks the processors depparse"):
        Annotator.from_pretrained(parser=pipeline)


def test_missing_models_get_one_line(tmp_path):
    # Stanza reads its folder from the environment once, when it is imported.
    command = [sys.executable, "-m", "temporal_fast", "annotate", "--parser", "stanza", "-"]
    environment = {**os.environ, "STANZA_RESOURCES_DIR": str(tmp_path)}
    result = subprocess.run(
        command, input="Hello.", env=environment, capture_output=True, text=True
    )
    (line,) = result.stderr.splitlines()
    assert result.returncode != 0 and "stanza.download('en')" in line
