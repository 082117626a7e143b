import java.io.*;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.lib.aggregate.*;
import org.apache.hadoop.mapreduce.lib.partition.*;

/** Puts questions to Hadoop's classes. A line is a verb, its options and hexadecimal items. */
public class StreamingOracle {
  public static void main(String[] arguments) throws IOException {
    for (Scanner input = new Scanner(System.in); input.hasNextLine(); ) {
      String[] question = input.nextLine().split(";", -1);
      List<Text> items = new ArrayList<>();
      for (String item : question[2].split(",", -1)) items.add(new Text(HexFormat.of().parseHex(item)));
      System.out.println(String.join(",", answer(question[0], question[1], items)));
    }
  }

  static List<String> answer(String verb, String options, List<Text> items) throws IOException {
    Configuration conf = new Configuration(false);
    conf.set(KeyFieldBasedComparator.COMPARATOR_OPTIONS, options);
    conf.set(KeyFieldBasedPartitioner.PARTITIONER_OPTIONS, options);
    switch (verb) {
      case "hash":
        var plain = new HashPartitioner<Text, Text>();
        return items.stream().map(key -> "" + plain.getPartition(key, null, 1009)).toList();
      case "partition":
        var partitioner = new KeyFieldBasedPartitioner<Text, Text>();
        partitioner.setConf(conf);
        return items.stream().map(key -> "" + partitioner.getPartition(key, null, 1009)).toList();
      case "compare": // each item with the next
        var comparator = new KeyFieldBasedComparator<Text, Text>();
        comparator.setConf(conf);
        List<String> verdicts = new ArrayList<>();
        for (int i = 1; i < items.size(); i++) {
          byte[] a = serialized(items.get(i - 1));
          byte[] b = serialized(items.get(i));
          verdicts.add("" + comparator.compare(a, 0, a.length, b, 0, b.length));
        }
        return verdicts;
      default:
        ValueAggregator<?> aggregator = ValueAggregatorBaseDescriptor.generateValueAggregator(verb);
        items.forEach(aggregator::addNextValue);
        return List.of(aggregator.getReport());
    }
  }

  static byte[] serialized(Text key) throws IOException {
    var bytes = new ByteArrayOutputStream();
    key.write(new DataOutputStream(bytes));
    return bytes.toByteArray();
  }
}
