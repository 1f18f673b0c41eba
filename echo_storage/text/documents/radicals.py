"""Characters that look exactly like the usual ones, but that no search for those would find.

A font often draws 金 and the radical ⾦ with one glyph, and some PDF writers then name the radical. From there it is
pasted into other documents.
"""

import functools
import re
import unicodedata

# Unicode gives these no decomposition. Only those that are also characters in their own right are listed.
_SUPPLEMENT = (
    "⺁厂 ⺇几 ⺊卜 ⺎兀 ⺏尣 ⺐尢 ⺒巳 ⺓幺 ⺛旡 ⺜日 ⺝月 ⺞歺 ⺟母 ⺠民 ⺩王 ⺫目 ⺬示 ⺯糹 ⺶羊 "
    "⺽臼 ⻁虎 ⻃覀 ⻄西 ⻅见 ⻆角 ⻉贝 ⻊足 ⻋车 ⻑長 ⻒镸 ⻓长 ⻔门 ⻗雨 ⻘青 ⻙韦 ⻚页 ⻛风 ⻜飞 "
    "⻝食 ⻡首 ⻢马 ⻣骨 ⻤鬼 ⻥鱼 ⻦鸟 ⻧卤 ⻨麦 ⻩黄 ⻪黾 ⻫斉 ⻬齐 ⻭歯 ⻮齿 ⻯竜 ⻰龙 ⻱龜 ⻲亀 "
    "⻳龟 "
)
_KANGXI = range(0x2F00, 0x2FD6)
_COMPATIBILITY = range(0xF900, 0xFADA)
_LIGATURES = range(0xFB00, 0xFB07)
_ANY = re.compile("[\u2e80-\u2fd5\uf900-\ufb06]")


def usual_characters(text: str) -> str:
    return text.translate(_usual()) if not text.isascii() and _ANY.search(text) else text


@functools.cache
def _usual() -> dict[int, str]:
    table = {code: unicodedata.normalize("NFKC", chr(code)) for code in (*_KANGXI, *_COMPATIBILITY, *_LIGATURES)}
    return table | {ord(pair[0]): pair[1] for pair in _SUPPLEMENT.split()}
