"""Make synthetic pairs that differ only in whether zh, ch and sh are said as z, c and s.

    python recipes/synthetic_pairs.py package/voices pairs

It needs what synthetic_samples.py needs. Each sentence gets its own blend of Kokoro's voices.
"""

import argparse
from pathlib import Path

import numpy as np
from misaki.zh import ZHG2P
from synthetic_samples import Kokoro, write_m4a

SENTENCES = """
这是老师出的试卷 十张车票正在出售 厨师直接炒了一盘菜 他住在城市的中心 周日上山只吃水果
市场上的猪肉涨价了 这场战争持续了十年 请把这本书放在桌上 长城是著名的建筑 商场周围车水马龙
学生正准备出门 社长主持了这场比赛 窗外长着一棵杉树 叔叔常常骑车上班 这种事实在少见
政府支持住房改革 护士正在查看伤口 车站旁边是超市 这首诗说的是春天 工厂生产各种纸张
你知道真正的时间吗 乘船过河十分省事 少数人承认了事实 收拾厨房之后出门 广州的茶楼很出名
池水深处长着水草 初中生正在唱歌 船长注视着海上 这只手表十分准 山上住着一位诗人
出差之前整理衬衫 数学成绩持续上升 沙滩上插着彩旗 展厅正中是一张照片 深圳是沿海城市
主任重新审查了账目 竹床上铺着床单 人生处处是选择 上周收到十封信 吃春卷时喝热茶
""".split()  # noqa: SIM905
MERGED = str.maketrans("ꭧʂɻ", "ʦsɹ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("voices", type=Path, help="the folder of Kokoro's voices")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    kokoro, spell, rng = Kokoro(), ZHG2P(), np.random.default_rng(0)
    voices = np.array([np.fromfile(path, "f") for path in sorted(args.voices.glob("z*.bin"))])
    for number, sentence in enumerate(SENTENCES):
        voice = (rng.dirichlet(np.full(len(voices), 0.3)) @ voices).astype("f")
        phonemes, _ = spell(f"{sentence}。")
        for name, said in {"plain": phonemes, "changed": phonemes.translate(MERGED)}.items():
            samples = kokoro.speak(said, voice)
            # No microphone is as silent as the synthesiser.
            samples += rng.normal(0, 0.01 * samples.std(), len(samples))
            (args.out / name).mkdir(parents=True, exist_ok=True)
            write_m4a(args.out / name / f"{number}.m4a", samples)


if __name__ == "__main__":
    main()
